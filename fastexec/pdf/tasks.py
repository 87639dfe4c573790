"""The bodies that run in worker processes. The parent can name them without loading PDFium."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fastexec import CancellationToken
from fastexec.pdf.options import Appearance

if TYPE_CHECKING:
    from fastexec.pdf.studio import Studio


@functools.cache
def studio() -> "Studio":
    """This process's studio. As an initializer, it keeps loading out of the first page's time."""
    from fastexec.pdf.studio import Studio

    return Studio()


def count_pages(token: CancellationToken, path: str, passwords: Sequence[str]) -> int:
    return studio().open(path, passwords).page_count


def write_page(
    token: CancellationToken,
    path: str,
    passwords: Sequence[str],
    number: int,
    appearance: Appearance,
    target: str,
) -> None:
    studio().write_page(token, path, passwords, number, appearance, target)
