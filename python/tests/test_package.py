"""The manual's code, and what the wheel holds."""

import ast
import inspect
import re
from importlib import metadata, resources
from pathlib import Path

import pytest

import heddle
from heddle import _native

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


def test_the_manuals_rust_is_the_examples():
    example = (ROOT / "crates/heddle-python-example/src/lib.rs").read_text()
    paragraphs = [it for block in blocks("rust") for it in block.split("\n\n")]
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
