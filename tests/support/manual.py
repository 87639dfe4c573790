"""The examples in the README and the docs."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    page: str
    code: str
    output: str
    """The text block that follows it."""


def examples(language):
    return [
        Example(page.stem, code, output)
        for page in PAGES
        for kind, code, output in _BLOCK.findall(page.read_text())
        if kind == language
    ]
