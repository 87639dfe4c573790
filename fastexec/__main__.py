from fastexec.cli import run

run()
