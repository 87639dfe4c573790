import os
from pathlib import Path
from typing import NamedTuple

import pytest

from fastexec import cli


class Outcome(NamedTuple):
    status: int
    messages: str
    files: list


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def render(capfd):
    """Runs `fastexec render ... -o out`, and lists what is in `out` afterwards."""

    def run(*arguments):
        try:
            status = cli.main(["render", "-o", "out", *map(os.fspath, arguments)])
        except SystemExit as exit:
            status = exit.code
        output, messages = capfd.readouterr()
        assert output == ""
        assert "Traceback" not in messages
        files = [str(path.relative_to("out")) for path in Path("out").rglob("*") if path.is_file()]
        return Outcome(status, messages, sorted(files))

    return run
