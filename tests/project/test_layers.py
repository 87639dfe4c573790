"""The compiled core's layers use only what the layers below them declare.

Cython joins the included files into one namespace, so nothing else would notice a breach.
"""

import collections
import itertools
import re

import pytest

from support.manual import ROOT

CORE = ROOT / "fastexec/_core"
STRING = r'(?s:""".*?""")|(?<![\w"])[bc]?"(?:\\.|[^"\\\n])*"'  # f-strings hold code, and stay


def includes_of(path):
    names = re.findall(r'^include "(.+)"', path.read_text(), re.MULTILINE)
    return [path.parent / name for name in names]


def code_of(path):
    without_strings = re.sub(STRING, "", path.read_text())
    without_comments = re.sub(r"#.*", "", without_strings)
    return re.sub(r'f"(.*)"', lambda text: " ".join(re.findall("{.*?}", text[1])), without_comments)


def declared_name(line):
    """The name in one line's declaration of a C function, variable, constant or type."""
    if pointer := re.match(r"[^(=]*\(\*(\w+)\)", line):
        return pointer[1]
    return re.findall(r"\w+", re.split(r"[(\[=:]", line)[0])[-1]


def names_defined_in(code):
    """Those at the top level, with the members of enums and extern blocks."""
    names, in_block = set(), False
    for line in filter(str.strip, code.splitlines()):
        if not line.startswith(" "):
            in_block = line.startswith(("cdef enum", "cdef extern"))
            if re.match(r"(cp?def|def|class) (?!extern|enum:)", line):
                names.add(declared_name(line))
        elif in_block and re.match(r"    \w", line):
            first, *others = re.split(r"[(=]", line)[0].split(",")
            names.update(map(declared_name, [first, *others] if others else [line]))
    return names


class Layer:
    def __init__(self, index):
        self.name = index.parent.name if index.name == "layer.pyx" else index.stem
        self.files = [index, *includes_of(index)]
        self.code = "\n".join(map(code_of, self.files))
        self.defined = names_defined_in(self.code)
        self.used = set(re.findall(r"(?<![.\w])\w+", self.code))
        listed = re.search(r"^# Interface:\n((?:#   .*\n)*)", index.read_text(), re.MULTILINE)
        self.interface = set(re.findall(r"\w+(?![\w.]*:)", listed[1])) if listed else set()

    def free_names(self):
        """What it uses that is neither its own global, nor a method, field, local or parameter."""
        own = re.findall(r"^ +(?:cp?def|def) .*", self.code, re.MULTILINE)
        methods = {declared_name(line) for line in own if "(" in line.split("=")[0]}
        calls = set(
            re.findall(r"(?<![.\w])(\w+)\(", re.sub(r"(?m)^ +c?p?def [^=\n]*", "", self.code))
        )
        return self.used - self.defined - (methods - calls)


LAYERS = [Layer(index) for index in includes_of(CORE / "engine.pyx")]
each_layer = pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.name)


def test_every_file_is_included_once_by_its_own_layer():
    included = collections.Counter(path for layer in LAYERS for path in layer.files)
    assert included == dict.fromkeys(set(CORE.rglob("*.pyx")) - {CORE / "engine.pyx"}, 1)
    for layer in LAYERS:
        assert {path.parent for path in layer.files} == {layer.files[0].parent}
        assert not any(map(includes_of, layer.files[1:]))


def test_no_layer_uses_a_later_one():
    breaches = {
        (lower.name, upper.name): lower.free_names() & upper.defined
        for lower, upper in itertools.combinations(LAYERS, 2)
    }
    assert {pair: names for pair, names in breaches.items() if names} == {}


@each_layer
def test_an_interface_lists_exactly_what_later_layers_use(layer):
    later = LAYERS[LAYERS.index(layer) + 1 :]
    assert layer.interface == layer.defined & set().union(*(up.free_names() for up in later))


def test_only_the_scheduler_takes_a_pools_lock():
    takers = {layer.name for layer in LAYERS if re.search(r"lock\(.*pool.*mutex", layer.code)}
    assert takers == {"scheduler"}
