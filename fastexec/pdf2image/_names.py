"""The names that pdf2image gives to the files in an output folder."""

import itertools
import os
import uuid
from collections.abc import Iterator

OutputFile = str | os.PathLike[str] | Iterator[str]


def stems(
    pages: range, page_count: int, output_file: OutputFile | None, threads: int, single_file: bool
) -> list[str]:
    """Each page's name without its extension.

    pdf2image gives each thread a run of pages and a prefix, so `threads` shows in the names.
    """
    prefixes = _prefixes(output_file, single_file)
    if single_file:
        return [os.fspath(next(prefixes))]
    threads = min(max(threads, 1), len(pages))
    share, longer = divmod(len(pages), threads)
    numbers, digits = iter(pages), len(str(page_count))
    names: list[str] = []
    for thread in range(threads):
        prefix, run = next(prefixes), itertools.islice(numbers, share + (thread < longer))
        names += (f"{prefix}-{number:0{digits}}" for number in run)
    return names


def _prefixes(output_file: OutputFile | None, single_file: bool) -> Iterator[str]:
    if output_file is None:
        return (str(uuid.uuid4()) for _ in itertools.count())
    if isinstance(output_file, Iterator):
        return output_file
    if single_file:
        return iter([os.fspath(output_file)])
    return (f"{output_file}{thread:04}" for thread in itertools.count(1))
