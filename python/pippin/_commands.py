"""convert, verify and inspect. Each keyword, in `more` too, is the flag of that name."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from pippin import _core
from pippin._exit import gate
from pippin._options import Image, PathLike, Samples, Shape, Size, Source, make_request, open_source
from pippin._results import Conversion, Inspection, Verification
from pippin.steps import Pipeline, Step

Precision = Literal["auto", "fp16", "fp32"]
Progress = Callable[[str, float], object]


class VerificationError(_core.Error):
    """The converted model was written, but does not agree with its source."""

    def __init__(self, conversion: Conversion) -> None:
        super().__init__(conversion.text)
        self.conversion = conversion

    def __reduce__(self) -> tuple[type["VerificationError"], tuple[Conversion]]:
        return type(self), (self.conversion,)


def _request(arguments: dict[str, Any], *others: str) -> _core.Request:
    """From a command's `locals()`, but for the arguments that are no options."""
    named = {name: value for name, value in arguments.items() if name not in (*others, "more")}
    return make_request(named | arguments["more"])


def _listener(progress: Progress | None) -> Progress:
    def listen(stage: str, done: float) -> None:
        if gate.is_closed():
            raise SystemExit
        if progress:
            progress(stage, done)

    return listen


def convert(
    source: Source,
    output: PathLike,
    *,
    target: str | None = None,
    precision: Precision = "auto",
    weights: str | None = None,
    shapes: Mapping[str, Shape] | None = None,
    dims: Mapping[str, Size | list[int] | str] | None = None,
    bind: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    signature: str | None = None,
    rename: Mapping[str, str] | None = None,
    state: int | None = None,
    images: Mapping[str, Image] | None = None,
    labels: PathLike | Sequence[str] | Sequence[int] | Mapping[Any, Any] | None = None,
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
    **more: Any,
) -> Conversion:
    """Writes `source` in the format that the extension of `output` tells.

    Raises BadInputError or UnsupportedError, which leave `output` as it was, or VerificationError.
    """
    request = _request(locals(), "source", "output", "progress")
    with gate.native_call():
        text, facts = _core.convert(
            open_source(source), os.fspath(output), request, _listener(progress)
        )
    conversion = Conversion(json.loads(facts), text)
    if conversion.verification and not conversion.verification.passed:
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
    **more: Any,
) -> Verification:
    """Runs both models and compares them. The result's `passed` has the verdict."""
    request = _request(locals(), "source", "converted", "progress")
    with gate.native_call():
        models = open_source(source), open_source(converted)
        text, facts = _core.verify(*models, request, _listener(progress))
    return Verification(json.loads(facts), text)


def inspect(
    model: Source,
    *,
    target: str | None = None,
    precision: Precision = "auto",
    shapes: Mapping[str, Shape] | None = None,
    dims: Mapping[str, Size | list[int] | str] | None = None,
    bind: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    signature: str | None = None,
    values: bool = False,
    ir: bool = False,
    optimized: bool = False,
    graph: PathLike | None = None,
    **more: Any,
) -> Inspection:
    """Describes a model, and with `target` tells what would stop its conversion."""
    request = _request(locals(), "model")
    with gate.native_call():
        text, facts = _core.inspect(open_source(model), request, _listener(None))
    return Inspection(json.loads(facts), text)
