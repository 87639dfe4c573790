"""Every public name has a docstring, both for help() and in the stub that editors read."""

import ast
import functools
import inspect

import pytest

import fastexec
from fastexec import futures, pdf
from fastexec._core import engine
from support.manual import ROOT


def is_ours(value):
    return getattr(value, "__module__", "").startswith("fastexec")


def is_method_or_property(member):
    kinds = (property, functools.cached_property)
    return (
        inspect.isroutine(member) or inspect.isgetsetdescriptor(member) or isinstance(member, kinds)
    )


def public_objects(module):
    """(name, object) for each of our names in `__all__`, and for their methods and properties."""
    for name in module.__all__:
        if is_ours(value := getattr(module, name)):
            yield name, value
            for base in filter(is_ours, value.__mro__ if inspect.isclass(value) else ()):
                for member, definition in vars(base).items():
                    if not member.startswith("_") and is_method_or_property(definition):
                        yield f"{name}.{member}", getattr(value, member)


def public_stubs():
    """(the stub's node, the compiled object) for each public name in engine.pyi."""
    names = {*fastexec.__all__, "NativeExecutorBase", "StandardExecutorBase"}
    for node in ast.parse((ROOT / "fastexec/_core/engine.pyi").read_text()).body:
        if getattr(node, "name", None) in names:
            compiled = getattr(engine, node.name)
            if node.name in fastexec.__all__:
                yield node, compiled
            for member in node.body:
                if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                    yield member, getattr(compiled, member.name)


@pytest.mark.parametrize("module", [fastexec, futures, pdf], ids=lambda module: module.__name__)
def test_every_public_name_has_a_docstring(module):
    assert [name for name, value in public_objects(module) if not value.__doc__] == []


def test_the_stub_repeats_each_compiled_docstring():
    for node, compiled in public_stubs():
        summary = (ast.get_docstring(node) or "").partition("\n\nArgs:")[0]
        assert summary == inspect.cleandoc(compiled.__doc__), node.name
