"""python/pippin/_keywords.py is made from the table of options. UPDATE_DOCS=1 writes it anew."""

import inspect
import os

import pytest

import pippin
from cli import ROOT
from pippin import _core
from pippin._options import KEYWORDS

HEAD = '''"""Each command's keywords. test_keywords.py generates them from the table of options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from pippin._options import Image, Labels, Numbers, PathLike, Samples, Shape, Size
from pippin.steps import Pipeline, Step
'''
CLASSES = {"ConvertKeywords": 1, "InspectKeywords": 2, "VerifyKeywords": 4}

# Those that the form in the table does not tell.
TYPES = {
    "activations": 'Literal["int8"]',
    "axes": "Mapping[str, Sequence[int]]",
    "bind": "Mapping[str, Any]",
    "chunk": "str | int | Sequence[int]",
    "default-shape": "Mapping[str, Shape]",
    "dim": "Mapping[str, Size | list[int] | str]",
    "image": "Mapping[str, Image]",
    "input": "Mapping[str, Any]",
    "inputs": "Samples",
    "labels": "Labels",
    "max-size": "str | int",
    "min-snr": "float",
    "output": "Sequence[str]",
    "pipeline": "Pipeline | PathLike",
    "post": "str | Sequence[Step]",
    "pre": "str | Sequence[Step]",
    "precision": 'Literal["auto", "fp16", "fp32"]',
    "print-after": "str | Sequence[str]",
    "range": "Mapping[str, str | tuple[float, float]]",
    "shape": "Mapping[str, Shape]",
    **dict.fromkeys(["scale", "bias", "mean", "std"], "Numbers | Mapping[str, Numbers]"),
}


def type_of(name, form):
    if name in TYPES:
        return TYPES[name]
    if not form:
        return "bool"
    key, _, value = form.rpartition("=")
    if value.startswith(("FILE", "FOLDER")):
        plain = "PathLike"
    else:
        plain = "int" if value in ("N", "POSITIONS") else "str"
    if not key:
        return plain
    return f"{plain} | Mapping[str, {plain}]" if key.startswith("[") else f"Mapping[str, {plain}]"


def test_keywords_are_current():
    keyword_of = {option: keyword for keyword, option in KEYWORDS.items()}
    text = HEAD
    for title, command in CLASSES.items():
        text += f"\n\nclass {title}(TypedDict, total=False):\n"
        for _, name, form, commands, *_ in _core.options():
            if commands & command:
                keyword = keyword_of.get(name, name.replace("-", "_"))
                text += f"    {keyword}: {type_of(name, form)} | None\n"
    path = ROOT / "python/pippin/_keywords.py"
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(text)
    assert path.read_text() == text


def test_help_shows_every_keyword():
    parameters = inspect.signature(pippin.convert).parameters
    assert list(parameters)[:2] == ["source", "output"]
    assert {"chunk", "max_size", "roles", "progress"} < set(parameters)
    assert "weights" not in inspect.signature(pippin.verify).parameters


def test_unknown_keyword():
    with pytest.raises(TypeError, match="unexpected keyword argument 'weigths'"):
        pippin.inspect(ROOT / "examples/shapes.onnx", weigths="int8")
