"""The manual's code, and what the wheel holds."""

import ast
import doctest
import inspect
import os
import re
from importlib import metadata, resources
from pathlib import Path

import numpy as np
import pytest

import heddle
from heddle import _native, cuda, ops

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/python.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: f"{MANUAL.index(code)}")
def test_the_manuals_python_runs(code, request, tmp_path, monkeypatch):
    if "heddle.cuda" in code:
        request.getfixturevalue("gpu")
    monkeypatch.setenv("HEDDLE_TUNE_DB", str(tmp_path / "db"))
    exec(code, {"__name__": "manual"})


def test_the_examples_of_operations_run():
    finder, runner, names = doctest.DocTestFinder(), doctest.DocTestRunner(), {"np": np, "ops": ops}
    for name in ops.__all__:
        for test in finder.find(getattr(ops, name), globs=names):
            runner.run(test)
    assert runner.tries > 0 and runner.failures == 0


def test_the_manuals_rust_is_the_examples():
    example = (ROOT / "crates/heddle-python-example/src/lib.rs").read_text()
    rustdoc = (ROOT / "crates/heddle-python/src/lib.rs").read_text().split("```")[1]
    rustdoc = re.sub(r"^//! ?", "", rustdoc.removeprefix("ignore\n"), flags=re.MULTILINE)
    paragraphs = [it for block in [*blocks("rust"), rustdoc] for it in block.split("\n\n")]
    assert paragraphs and [it for it in paragraphs if it not in example] == []


def test_the_wheel_is_typed_and_serves_every_python():
    assert (resources.files(heddle) / "py.typed").is_file()
    assert "Tag: cp310-abi3-" in metadata.distribution("heddle").read_text("WHEEL")
    assert metadata.version("heddle") == heddle.__version__


def test_the_stubs_have_the_native_names():
    stubs = ast.parse((resources.files(heddle) / "_native.pyi").read_text()).body
    stubs = {it.name: it for it in stubs if isinstance(it, ast.FunctionDef | ast.ClassDef)}
    assert stubs.keys() == {name for name in dir(_native) if name[0] != "_"}
    for name, stub in stubs.items():
        native = getattr(_native, name)
        if isinstance(stub, ast.ClassDef):
            members = {it.name for it in stub.body} - {"__new__"}
            assert members == {it for it in dir(native) if it[0] != "_"}, name
        else:
            parameters = [it.arg for it in [*stub.args.args, stub.args.vararg] if it]
            assert parameters == list(inspect.signature(native).parameters), name


def listing(name, item):
    """A line for each public name under this one, with its parameters."""
    if inspect.ismodule(item):
        members = item.__all__
    elif inspect.isclass(item):
        own = [base for base in item.__mro__ if base.__module__.startswith("heddle")]
        members = {it for base in own for it in [*vars(base), *inspect.get_annotations(base)]}
        members = [it for it in members if it[0] != "_" or it.startswith(("__dlpack", "__cuda"))]
    else:
        members = []
    is_made = inspect.isclass(item) and inspect.isfunction(item.__init__)
    if inspect.isroutine(item) or is_made:
        parameters = inspect.signature(item).parameters.values()
        bare = inspect.Signature([it.replace(annotation=it.empty) for it in parameters])
        yield f"{name}{bare}"
    else:
        yield name
    for member in sorted(members):
        yield from listing(f"{name}.{member}", getattr(item, member, None))


def test_the_public_names_are_as_listed():
    lines = [*listing("heddle", heddle), *listing("heddle.cuda.utils", cuda.utils)]
    lines += listing("heddle.tune.ray.run", pytest.importorskip("heddle.tune.ray").run)
    stored = ROOT / "api/python.txt"
    if os.environ.get("HEDDLE_BLESS") == "1":
        stored.write_text("\n".join(lines) + "\n")
    advice = "if nothing that was released breaks, run this again with HEDDLE_BLESS=1"
    assert stored.read_text().splitlines() == lines, advice
