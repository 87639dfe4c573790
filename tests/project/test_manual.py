"""The manual is true: its examples run, its links lead somewhere, and it omits no option."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from fastexec import cli, pdf
from support.gates import PATIENCE
from support.manual import PAGES, ROOT, examples
from support.processes import started

COMMANDS = [
    line.partition("fastexec ")[2]
    for example in examples("sh")
    for line in example.code.splitlines()
    if "fastexec render" in line and "--scheduler" not in line
]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("example", examples("python"), ids=lambda example: example.page)
def test_an_example_prints_what_the_manual_says(example):
    for module in ("PySide6", "distributed"):
        if module in example.code:
            pytest.importorskip(module)
    Path("example.py").write_text(example.code)
    with started("example.py") as process:
        output, errors = process.communicate(timeout=3 * PATIENCE)
    assert (process.returncode, output) == (0, example.output), errors


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_renders(command):
    assert cli.main(shlex.split(command, comments=True)) == 0
    assert pdf.status(shlex.split(command.partition(" -o ")[2])[0], verify=True).done > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text() if anchor else "", re.MULTILINE)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]


def test_every_option_and_record_key_is_documented(capsys):
    with pytest.raises(SystemExit):
        cli.main(["render", "--help"])
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help", "--output"}
    assert options == set(re.findall(r"--[a-z][a-z-]+", (ROOT / "docs/rendering.md").read_text()))
    manifest = (ROOT / "docs/manifest.md").read_text()
    assert [field for field in pdf.Record._fields if f"`{field}`" not in manifest] == []
