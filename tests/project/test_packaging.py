"""Installing the way that users do, into a clean environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.manual import ROOT, examples

pytestmark = pytest.mark.skipif(
    "TEST_PACKAGING" not in os.environ, reason="it builds for minutes: run `make test-packaging`"
)

TYPED_PROGRAM = """
from typing import assert_type

import fastexec
from fastexec import CancellationTokenEx, Task, futures, pdf


def measure(token: CancellationTokenEx, text: str) -> int:
    return len(text)


async def main(renderer: pdf.Renderer) -> None:
    with fastexec.Executor() as executor:
        task = executor.submit(measure, args=("text",))
        assert_type(task, Task[int])
        assert_type(executor.submit(lambda token: "text"), Task[str])
        assert_type(executor.group().submit(lambda token, n: str(n), args=[1]), Task[str])
        assert_type(await task.then(lambda token, length: length / 2), float)
        assert_type(next(executor.map(measure, ["text"])), int)
    assert_type(fastexec.ProcessExecutor().submit(measure, args=("text",)).result(), int)
    assert_type(futures.ThreadPoolExecutor().submit(str.upper, "text").result(), str)
    assert_type(renderer.submit_page("a.pdf", 1), Task[pdf.Page])
"""

POLLING_PROGRAM = """
import array, fastexec, polling
polling.square_all(fastexec.Executor(), values := array.array("d", [2, 3])).result()
print(list(values) == [4, 9])
for cls in (fastexec.Executor, fastexec.ProcessExecutor):
    with cls(1) as executor:
        print(executor.submit(polling.count_until_cancelled, timeout=0.5).result() >= 0)
"""


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    """Built from a fresh clone, and the wheel from the sdist."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT, ".", cwd=folder)
    run(sys.executable, "-m", "build", cwd=folder)
    [sdist], [wheel] = folder.glob("dist/*.tar.gz"), folder.glob("dist/*.whl")
    return {"sdist": sdist, "wheel": wheel, "git": f"git+{folder.as_uri()}"}


@pytest.mark.parametrize("route", ["sdist", "wheel", "git"])
def test_an_installation_renders_type_checks_and_links_to_cython(distributions, tmp_path, route):
    def tool(name, *arguments):
        return run(tmp_path / "venv/bin" / name, *arguments, cwd=tmp_path)

    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    tool("pip", "install", distributions[route])
    tool("fastexec", "render", ROOT / "examples/sample.pdf", "-o", "out", "--format=jpeg")
    assert Path(tmp_path, "out/sample/page-0001.jpg").exists()

    tool("pip", "install", "mypy", "Cython", "setuptools")
    Path(tmp_path, "typed.py").write_text(TYPED_PROGRAM)
    assert tool("mypy", "--strict", "typed.py").startswith("Success")

    Path(tmp_path, "polling.pyx").write_text("\n".join(each.code for each in examples("cython")))
    tool("cythonize", "--inplace", "polling.pyx")
    assert tool("python", "-c", POLLING_PROGRAM).split() == ["True"] * 3
