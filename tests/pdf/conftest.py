import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest

from fastexec import cli, pdf


class Outcome(NamedTuple):
    status: int
    messages: str
    files: list
    records: list

    def pages(self, status):
        return sorted(record["page"] for record in self.records if record["status"] == status)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def render(capfd):
    """Runs `fastexec render ... -o out --json`, and lists the pages in `out` afterwards."""

    def run(*arguments):
        try:
            status = cli.main(["render", "-o", "out", "--json", *map(os.fspath, arguments)])
        except SystemExit as exit:
            status = exit.code
        output, messages = capfd.readouterr()
        assert "Traceback" not in messages
        files = {str(path.relative_to("out")) for path in Path("out").rglob("*") if path.is_file()}
        return Outcome(
            status,
            messages.replace(os.getcwd() + "/", ""),
            sorted(files - {"manifest.jsonl"}),
            [json.loads(line) for line in output.splitlines()],
        )

    return run


@pytest.fixture(scope="module")
def renderer():
    with pdf.Renderer(2) as renderer:
        yield renderer
