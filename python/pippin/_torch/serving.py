"""Exports and runs PyTorch's sources for the command line.

src/cli/pytorch_source.cc is the other end.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pippin._core import BadInputError, UnsupportedError
from pippin._options import KEYWORDS
from pippin._torch.engine import Engine
from pippin._torch.sources import export_path, options_for


@contextmanager
def _showing_progress(terminal: int) -> Iterator[None]:
    """Standard error is a log, but for the time being the command's own."""
    log = os.dup(2)
    if terminal >= 0:
        os.dup2(terminal, 2)
    try:
        yield
    finally:
        os.dup2(log, 2)
        os.close(log)


def _as_flags(options: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """Each is an option, its key and its value."""
    flags = []
    for keyword, value in options.items():
        entries = value if isinstance(value, Mapping) else {"": value}
        flags += [(KEYWORDS.get(keyword, keyword), key, text) for key, text in entries.items()]
    return flags


def _options_in(asked: Mapping[str, Any]) -> dict[str, Any]:
    keywords = {option: keyword for keyword, option in KEYWORDS.items()}
    return {
        keywords.get(option, option): entries.get("", entries) or True
        for option, entries in asked["given"].items()
    }


def _answer(asked: Mapping[str, Any]) -> dict[str, Any]:
    options = _options_in(asked)
    try:
        with _showing_progress(asked["terminal"]):
            export = export_path(asked["source"], options, asked["trusts_code"])
    except (BadInputError, UnsupportedError) as error:
        return {"error": str(error), "is_bad_input": isinstance(error, BadInputError)}
    merged = options_for(asked["command"], export, options, asked["output"])
    implied = {key: value for key, value in merged.items() if key in export.defaults}
    for keyword in ("inputs", "task"):
        if keyword in options:
            implied.pop(keyword, None)
    return {
        "path": export.path,
        "notices": export.notices,
        "lines": export.lines,
        "has_sizes": "shapes" in implied,
        "flags": _as_flags(implied),
    }


@cache
def _engine_for(question: str) -> Engine:
    asked = json.loads(question)
    engine = export_path(asked["source"], _options_in(asked), asked["trusts_code"]).engine
    assert engine is not None
    return engine


def serve(arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The question and its answer are JSON. One that names a function is a call of PyTorch."""
    asked = json.loads(arrays.pop("the question").tobytes())
    function = asked.pop("function", None)
    if function is not None:
        return _engine_for(json.dumps(asked)).predict(function, arrays)
    return {"the answer": np.frombuffer(json.dumps(_answer(asked)).encode(), np.uint8)}
