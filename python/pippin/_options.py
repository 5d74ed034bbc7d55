"""Python values as the texts and files that the library takes."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from pippin import _core
from pippin._arrays import to_arrays


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...


PathLike = str | os.PathLike[str]
Source = PathLike | bytes | _Message
Size = int | tuple[int, int]
"""A number, or the bounds of a range."""
Shape = str | Sequence[Size] | Sequence[list[int]]
"""The command line's text, one size an axis, or a list of lists."""
Samples = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Numbers = float | Sequence[float]


@dataclass(frozen=True)
class Image:
    """Makes an input or output an image. Give `scale` and `bias`, or `mean` and `std`."""

    color: Literal["rgb", "bgr", "gray"] | None = None
    layout: Literal["nchw", "nhwc"] | None = None
    scale: Numbers | None = None
    bias: Numbers | None = None
    mean: Numbers | None = None
    std: Numbers | None = None


class Files:
    """Gives a path to what is only in memory. The files last as long as this object."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._count = 0

    def __del__(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def new(self, name: str) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="pippin-")
        self._count += 1
        return Path(self._folder.name, f"{self._count}-{name}")

    def of_model(self, source: Source) -> str:
        if isinstance(source, str | os.PathLike):
            return os.fspath(source)
        if not isinstance(source, bytes) and not hasattr(source, "SerializeToString"):
            raise TypeError(
                f"a model is a path, bytes or a ModelProto, not {type(source).__name__}"
            )
        path = self.new("model")
        path.write_bytes(source if isinstance(source, bytes) else source.SerializeToString())
        return str(path)

    def of_labels(self, labels: PathLike | Sequence[str] | Sequence[int]) -> str:
        if isinstance(labels, str | os.PathLike):
            return os.fspath(labels)
        lines = [str(label) for label in labels]
        if not lines or any(line.splitlines() != [line] for line in lines):
            raise _core.BadInputError("labels must be there, and each must be one line")
        path = self.new("labels.json")
        path.write_text(json.dumps(lines), encoding="utf-8")
        return str(path)

    def of_bindings(self, bind: Mapping[str, Any]) -> dict[str, str]:
        """A short list goes as text, which the converted model records."""
        texts = {}
        for name, value in bind.items():
            if isinstance(value, str) or (np.ndim(value) <= 1 and np.size(value) <= 16):
                texts[name] = numbers_text(value)
            else:
                texts[name] = str(self.new("value.npy"))
                np.save(texts[name], value)
        return texts


def numbers_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return ",".join(str(number).lower() for number in np.ravel(value).tolist())


def _size_text(size: Any) -> str:
    return "..".join(map(str, size)) if isinstance(size, tuple) else str(size)


def _shape_text(shape: Any) -> str:
    if isinstance(shape, str):
        return shape
    if any(isinstance(entry, list) for entry in shape):
        return ",".join(_shape_text(entry) for entry in shape)
    return "x".join(map(_size_text, shape))


def select(
    selection: _core.Selection,
    shapes: Mapping[str, Shape] | None,
    dims: Mapping[str, Size | str] | None,
    outputs: Sequence[str],
    signature: str | None,
) -> None:
    selection.shapes = {name: _shape_text(shape) for name, shape in (shapes or {}).items()}
    selection.dims = {name: _size_text(size) for name, size in (dims or {}).items()}
    selection.outputs = list(outputs)
    selection.signature = signature or ""


def set_images(target: _core.Images, images: Mapping[str, Image]) -> None:
    target.names = list(images)
    for setting in ("color", "layout", "scale", "bias", "mean", "std"):
        values = {name: getattr(image, setting) for name, image in images.items()}
        setattr(target, setting, {n: numbers_text(v) for n, v in values.items() if v is not None})


def set_check(
    check: _core.Check,
    inputs: Samples,
    min_snr: float | None,
    engine: str | None,
    report: PathLike | None,
) -> None:
    check.samples = [to_arrays(s) for s in ([inputs] if isinstance(inputs, Mapping) else inputs)]
    check.min_snr = min_snr
    check.engine = engine or ""
    check.report = os.fspath(report or "")
