"""Imports run one way, and the renderer uses only what any user could."""

import re
import sys

import pytest

from support.manual import ROOT
from support.processes import run_script

PACKAGE = ROOT / "fastexec"
LAYERS = [  # each may import from itself and from those above it here
    ["cancellation"],
    ["_core"],
    ["_exit", "_on_demand", "_reactor", "_resources", "_waiting"],
    ["_executor"],
    ["_default"],
    ["_process"],
    ["futures"],
    ["__init__"],
    ["pdf"],
    ["cli"],
    ["__main__"],
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}
SOURCES = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pyi"))


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports_of(path):
    """Full names, with `from a import b` as a.b, wherever in the file they stand."""
    pattern = r"^\s*(?:from ([\w.]+) )?c?import \(?\s*([\w.]+(?:,\s*[\w.]+)*)"
    return [
        f"{module}.{name.strip()}".lstrip(".")
        for module, names in re.findall(pattern, path.read_text(), re.MULTILINE)
        for name in names.split(",")
    ]


def parts_imported_by(path):
    names = [name.split(".") for name in imports_of(path)]
    parts = {name[1] if len(name) > 1 else "" for name in names if name[0] == "fastexec"}
    return {part if part in LAYER_OF else "__init__" for part in parts}


def test_no_layer_imports_from_a_later_one():
    backwards = [
        (str(path), part)
        for path in SOURCES
        for part in parts_imported_by(path)
        if LAYER_OF[part] > LAYER_OF[part_of(path)]
    ]
    assert backwards == []


def test_the_renderer_uses_only_the_public_api():
    users = [path for path in SOURCES if part_of(path) in ("pdf", "cli")]
    assert set().union(*map(parts_imported_by, users)) == {"__init__", "cancellation", "pdf", "cli"}


@pytest.mark.parametrize(
    ("library", "home"),
    [("pypdfium2", "pdf/_worker/drawing"), ("distributed", "pdf/_backends/dask")],
)
def test_a_library_has_one_home(library, home):
    importers = {
        path.parent
        for path in SOURCES
        if re.search(rf"^(from|import) {library}", path.read_text(), re.MULTILINE)
    }
    assert importers == {PACKAGE / home}


def test_the_thread_executor_loads_only_the_standard_library():
    loaded = run_script("""
        import sys
        before = set(sys.modules)
        import fastexec, fastexec.futures
        fastexec.run(lambda token: None).result()
        print(*{name.partition(".")[0] for name in set(sys.modules) - before})
    """).split()
    foreign = {name for name in loaded if "cython" not in name} - sys.stdlib_module_names
    assert foreign == {"fastexec"}
