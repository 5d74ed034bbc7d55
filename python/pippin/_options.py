"""Python keywords and values, as the library's options."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Protocol

import numpy as np

from pippin import _core
from pippin._arrays import to_array, to_arrays
from pippin._labels import label_array
from pippin.steps import Pipeline


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...


PathLike = str | os.PathLike[str]
Source = PathLike | bytes | _Message | _core.Source
Size = int | tuple[int, int]
"""A number, or the bounds of a range."""
Shape = str | Sequence[Size] | Sequence[list[int]]
"""The command line's text, one size an axis, or a list of lists."""
Samples = PathLike | Mapping[str, Any] | Sequence[Mapping[str, Any]]
Numbers = float | Sequence[float]
Labels = PathLike | Sequence[str] | Sequence[int] | Mapping[Any, Any]

KEYWORDS = {
    "dims": "dim",
    "images": "image",
    "outputs": "output",
    "roles": "role",
    "shapes": "shape",
}
"""The keywords that are not spelled as their option."""


@dataclass(frozen=True)
class Image:
    """Makes an input or output an image. Give `scale` and `bias`, or `mean` and `std`."""

    color: Literal["rgb", "bgr", "gray"] | None = None
    layout: Literal["nchw", "nhwc"] | None = None
    scale: Numbers | None = None
    bias: Numbers | None = None
    mean: Numbers | None = None
    std: Numbers | None = None


def open_source(source: Source, is_kept: bool = False) -> _core.Source:
    """One that is kept stays the same, whatever then happens to its files."""
    if isinstance(source, _core.Source):
        return source
    if isinstance(source, str | os.PathLike):
        return _core.Source.open(os.fspath(source), is_kept)
    if isinstance(source, bytes):
        return _core.Source.from_bytes(source)
    if not hasattr(source, "SerializeToString"):
        raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(source).__name__}")
    return _core.Source.from_bytes(source.SerializeToString())


def _set(request: _core.Request, option: str, value: Any, key: str = "") -> None:
    if isinstance(value, Mapping):
        for name, entry in value.items():
            _set(request, option, entry, name)
    elif isinstance(value, str | os.PathLike):
        request.set_text(option, key, os.fspath(value))
    elif value is True and not key:
        request.set_text(option, key, "")
    else:
        request.set_array(option, to_array(key, value))


def _bounds(shape: Any) -> Any:
    """An array [shapes, rank, 2]."""
    if isinstance(shape, str):
        return shape
    shapes = shape if any(isinstance(entry, list) for entry in shape) else [shape]
    if any(len(listed) != len(shapes[0]) for listed in shapes):
        raise _core.BadInputError("a list takes fixed shapes of one rank")
    bounds = [[s if isinstance(s, tuple) else (s, s) for s in listed] for listed in shapes]
    try:
        return np.array(bounds, np.int64).reshape(len(shapes), len(shapes[0]), 2)
    except (OverflowError, TypeError, ValueError):
        raise _core.BadInputError(f"{shape!r} is not a shape") from None


def _set_shapes(option: str) -> Callable[[_core.Request, Any], None]:
    return lambda request, shapes: _set(request, option, {n: _bounds(s) for n, s in shapes.items()})


def _set_dims(request: _core.Request, dims: Mapping[str, Any]) -> None:
    for name, size in dims.items():
        sizes = [[listed] for listed in size] if isinstance(size, list) else [size]
        _set(request, "dim", size if isinstance(size, str) else _bounds(sizes), name)


def _set_each(option: str) -> Callable[[_core.Request, Any], None]:
    def set_all(request: _core.Request, entries: Any) -> None:
        for entry in [entries] if isinstance(entries, str) else entries:
            _set(request, option, str(entry))

    return set_all


def _set_images(request: _core.Request, images: Mapping[str, Image]) -> None:
    for name, image in images.items():
        _set(request, "image", name)
        for option, value in asdict(image).items():
            if value is not None:
                _set(request, option, value, name)


def _set_labels(request: _core.Request, labels: Any) -> None:
    is_path = isinstance(labels, str | os.PathLike)
    _set(request, "labels", labels if is_path else label_array(labels))


def _set_pipeline(request: _core.Request, pipeline: Pipeline | PathLike) -> None:
    _set(
        request,
        "pipeline",
        np.array(pipeline.to_json()) if isinstance(pipeline, Pipeline) else pipeline,
    )


def _set_samples(request: _core.Request, inputs: Samples) -> None:
    if isinstance(inputs, str | os.PathLike):
        _set(request, "inputs", inputs)
        return
    request.set_samples(
        [to_arrays(s) for s in ([inputs] if isinstance(inputs, Mapping) else inputs)]
    )


_SETTERS: dict[str, Callable[[_core.Request, Any], None]] = {
    "default_shape": _set_shapes("default-shape"),
    "dims": _set_dims,
    "images": _set_images,
    "inputs": _set_samples,
    "labels": _set_labels,
    "outputs": _set_each("output"),
    "pipeline": _set_pipeline,
    "post": _set_each("post"),
    "pre": _set_each("pre"),
    "print_after": _set_each("print-after"),
    "shapes": _set_shapes("shape"),
}


def _is_default(keyword: str, value: Any) -> bool:
    if isinstance(value, str) and keyword == "precision":
        return value == "auto"
    is_empty = isinstance(value, Mapping | Sequence) and not value and keyword != "labels"
    return value is None or value is False or is_empty


def make_request(keywords: Mapping[str, Any]) -> _core.Request:
    request = _core.Request()
    for keyword, value in keywords.items():
        option = KEYWORDS.get(keyword, keyword.replace("_", "-"))
        if not _core.has_option(option):
            raise TypeError(f"unexpected keyword argument '{keyword}'")
        if _is_default(keyword, value):
            continue
        if keyword in _SETTERS:
            _SETTERS[keyword](request, value)
        else:
            _set(request, option, value)
    return request
