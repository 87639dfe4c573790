"""Imports run one way, and the renderer uses only what any user could."""

import ast
import graphlib
import re
import sys

import pytest

from support.manual import ROOT
from support.processes import run_script

PACKAGE = ROOT / "fastexec"
LAYERS = [  # each may import from itself and from those above it here
    ["_compat", "cancellation", "parallel"],
    ["_core"],
    ["_kernels", "_map_iterator", "_mapping", "_tracing"],
    ["_exit", "_on_demand", "_reactor", "_resources", "_waiting"],
    ["_executor"],
    ["_default"],
    ["_process"],
    ["futures"],
    ["__init__"],
    ["pdf"],
    ["cli", "pdf2image"],
    ["__main__"],
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}
PDF_LAYERS = [
    ["errors", "options", "_fonts", "_notices", "_tiff", "_urls", "_versions"],
    ["_options", "_failures"],
    ["results", "_storage"],
    ["_protocol", "document"],
    ["_writing"],
    ["_worker"],
    ["_backends"],
    ["_batch", "streams"],
    ["renderer", "standing"],
    ["_functions"],
    ["__init__"],
]
SOURCES = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd"))


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].partition(".")[0]


def imports_of(path):
    """Full names, with `from a import b` as a.b, wherever in the file they stand."""
    pattern = r"^\s*(?:lazy )?(?:from ([\w.]+) )?c?import (?:\(([^)]*)\)|([\w., ]+))"
    return [
        f"{module}.{name.split()[0]}".lstrip(".")
        for module, wrapped, bare in re.findall(pattern, path.read_text(), re.MULTILINE)
        for name in filter(str.strip, (wrapped or bare).split(","))
    ]


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    if parts[1] == "_core" and path.suffix == ".pyx":  # included by the one extension
        return "fastexec._core.engine"
    return ".".join(parts).removesuffix(".__init__")


def import_graph():
    """Each of our modules, with those of ours that it imports or includes."""
    graph = {module_of(path): set() for path in SOURCES}
    for path in SOURCES:
        for name in imports_of(path):
            while name and name not in graph:
                name = name.rpartition(".")[0]
            graph[module_of(path)] |= {name} - {"", module_of(path)}
    return graph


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


def test_no_modules_import_each_other():
    graph = import_graph()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)  # or it raises


def test_no_part_of_the_renderer_imports_from_a_later_one():
    def layer_of(module):
        part = [*module.split("."), "__init__"][2]
        return next(number for number, parts in enumerate(PDF_LAYERS) if part in parts)

    backwards = [
        (module, imported)
        for module, imports in import_graph().items()
        for imported in imports
        if module.split(".")[1:2] == imported.split(".")[1:2] == ["pdf"]
        if layer_of(imported) > layer_of(module)
    ]
    assert backwards == []


def test_the_one_include_from_another_folder_is_of_the_lowest_layer():
    outside = [
        name
        for path in SOURCES
        for name in re.findall(r'^include "(\.\..+)"', path.read_text(), re.MULTILINE)
    ]
    assert outside == ["../_core/platform/monotonic.pyx"]


def private_standard_names_in(path):
    """Names such as threading._shutdown, whether imported or reached through their module."""
    tree = ast.parse(path.read_text())
    imported = [name for name in imports_of(path) if name.split(".")[0] in sys.stdlib_module_names]
    local = {name.split(".")[0] for name in imported} | {"standard", "util"}
    reached = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    names = imported + [name for name in reached if name.split(".")[0] in local]
    return {name for name in names if re.match(r"[\w.]+\._[a-zA-Z]", name)} - {"os._exit"}


def test_private_parts_of_the_standard_library_are_used_in_one_module():
    users = [path for path in SOURCES if path.suffix == ".py" and private_standard_names_in(path)]
    assert users == [PACKAGE / "_compat.py"]


def test_the_renderer_uses_only_the_public_api():
    users = [path for path in SOURCES if part_of(path) in ("pdf", "cli")]
    assert set().union(*map(parts_imported_by, users)) == {"__init__", "cancellation", "pdf", "cli"}


@pytest.mark.parametrize(
    ("library", "home"),
    [("distributed", "pdf/_backends/dask")],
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
    # Cython's own modules, and one that Python generates for itself, begin with "_".
    public = {name for name in loaded if not name.startswith(("_", "cython"))}
    foreign = public - sys.stdlib_module_names
    assert foreign == {"fastexec"}


def test_a_render_worker_defers_the_parts_of_pikepdf_that_it_seldom_uses():
    said = run_script("""
        import sys
        from fastexec.pdf._worker.startup import import_pikepdf_lazily
        import_pikepdf_lazily()
        print("pikepdf.models.metadata" in sys.modules, sys.get_lazy_imports())
        print(dict(sys.modules["pikepdf"].new().open_metadata()))
    """)
    assert said.split() == ["False", "normal", "{}"]
