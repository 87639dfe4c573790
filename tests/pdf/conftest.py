import json
import os
import shutil
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest
import s3fs

from fastexec import cli, pdf
from support.storage import Minio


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
            sorted(file for file in files if not file.endswith(".jsonl")),
            [json.loads(line) for line in output.splitlines()],
        )

    return run


@pytest.fixture(scope="module")
def renderer():
    with pdf.Renderer(2) as renderer:
        yield renderer


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not (shutil.which("minio") or os.environ.get("REQUIRE_MINIO")):
        pytest.skip("it needs MinIO, which is minio-server on conda-forge")
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch):
    """The URL of an empty one."""
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    minio.files.mkdir(url := f"s3://{uuid.uuid4().hex}")
    return url
