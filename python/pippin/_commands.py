"""convert, verify and inspect. Each keyword is the command line's flag of that name."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pippin import _core
from pippin._options import (
    Files,
    Image,
    PathLike,
    Samples,
    Shape,
    Size,
    Source,
    numbers_text,
    select,
    set_check,
    set_images,
)
from pippin._results import Conversion, Inspection, Verification
from pippin.steps import Pipeline, Step

Precision = Literal["auto", "fp16", "fp32"]
Progress = Callable[[str, float], object]


class VerificationError(_core.Error):
    """The converted model was written, but does not agree with its source."""

    def __init__(self, conversion: Conversion) -> None:
        super().__init__(conversion.text)
        self.conversion = conversion


def _set_steps(
    options: _core.ConvertOptions,
    pre: str | Sequence[Step],
    post: str | Sequence[Step],
    pipeline: Pipeline | PathLike | None,
) -> None:
    options.pre = pre if isinstance(pre, str) else ",".join(map(str, pre))
    options.post = post if isinstance(post, str) else ",".join(map(str, post))
    if isinstance(pipeline, Pipeline):
        options.pipeline = pipeline.to_json()
    elif pipeline:
        options.pipeline = Path(pipeline).read_text(encoding="utf-8-sig")


def convert(
    source: Source,
    output: PathLike,
    *,
    target: str | None = None,
    precision: Precision = "auto",
    weights: str | None = None,
    shapes: Mapping[str, Shape] | None = None,
    dims: Mapping[str, Size | str] | None = None,
    bind: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    signature: str | None = None,
    rename: Mapping[str, str] | None = None,
    state: int | None = None,
    images: Mapping[str, Image] | None = None,
    labels: PathLike | Sequence[str] | Sequence[int] | None = None,
    predicted_name: str | None = None,
    detector: str | None = None,
    regressor: bool = False,
    custom_layers: bool = False,
    axes: Mapping[str, Sequence[int]] | None = None,
    pre: str | Sequence[Step] = (),
    post: str | Sequence[Step] = (),
    pipeline: Pipeline | PathLike | None = None,
    opset: int | None = None,
    reexport: bool = False,
    author: str = "",
    license: str = "",
    description: str = "",
    model_version: str = "",
    verify: bool = False,
    inputs: Samples = (),
    min_snr: float | None = None,
    engine: str | None = None,
    report: PathLike | None = None,
    progress: Progress | None = None,
) -> Conversion:
    """Writes `source` in the format that the extension of `output` tells.

    Raises BadInputError or UnsupportedError, which leave `output` as it was, or VerificationError.
    """
    files = Files()
    options = _core.ConvertOptions()
    options.target, options.precision, options.weights = target or "", precision, weights or ""
    select(options.selection, shapes, dims, outputs, signature)
    options.selection.bind = files.of_bindings(bind or {})
    options.rename, options.state = dict(rename or {}), state
    set_images(options.images, images or {})
    options.labels = "" if labels is None else files.of_labels(labels)
    options.predicted_name, options.detector = predicted_name or "", detector or ""
    options.regressor, options.custom_layers = regressor, custom_layers
    options.axes = {name: numbers_text(places) for name, places in (axes or {}).items()}
    _set_steps(options, pre, post, pipeline)
    options.opset, options.reexport, options.verify = opset, reexport, verify
    options.author, options.license = author, license
    options.description, options.model_version = description, model_version
    set_check(options.check, inputs, min_snr, engine, report)

    result = _core.convert(files.of_model(source), os.fspath(output), options, progress)
    conversion = Conversion(json.loads(result.json), result.text)
    if not result.ok:
        raise VerificationError(conversion)
    return conversion


def verify(
    source: Source,
    converted: Source,
    *,
    inputs: Samples = (),
    min_snr: float | None = None,
    engine: str | None = None,
    report: PathLike | None = None,
    bind: Mapping[str, Any] | None = None,
    signature: str | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Runs both models and compares them. The result's `passed` has the verdict."""
    files = Files()
    options = _core.VerifyOptions()
    set_check(options.check, inputs, min_snr, engine, report)
    options.bind, options.signature = files.of_bindings(bind or {}), signature or ""
    result = _core.verify(files.of_model(source), files.of_model(converted), options, progress)
    return Verification(json.loads(result.json), result.text)


def inspect(
    model: Source,
    *,
    target: str | None = None,
    precision: Precision = "fp16",
    shapes: Mapping[str, Shape] | None = None,
    dims: Mapping[str, Size | str] | None = None,
    bind: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    signature: str | None = None,
    values: bool = False,
    ir: bool = False,
    optimized: bool = False,
    graph: PathLike | None = None,
) -> Inspection:
    """Describes a model, and with `target` tells what would stop its conversion."""
    files = Files()
    options = _core.InspectOptions()
    options.target, options.precision = target or "", precision
    select(options.selection, shapes, dims, outputs, signature)
    options.selection.bind = files.of_bindings(bind or {})
    options.values, options.ir, options.optimized = values, ir, optimized
    options.graph = os.fspath(graph or "")
    result = _core.inspect(files.of_model(model), options)
    return Inspection(json.loads(result.json), result.text)
