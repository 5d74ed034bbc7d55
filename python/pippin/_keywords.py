"""Each command's keywords. test_keywords.py generates them from the table of options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from pippin._options import Image, Labels, Numbers, PathLike, Samples, Shape, Size
from pippin.steps import Pipeline, Step


class ConvertKeywords(TypedDict, total=False):
    shapes: Mapping[str, Shape] | None
    dims: Mapping[str, Size | list[int] | str] | None
    default_shape: Mapping[str, Shape] | None
    bind: Mapping[str, Any] | None
    outputs: Sequence[str] | None
    signature: str | None
    all_signatures: bool | None
    function: Mapping[str, PathLike] | None
    task: str | None
    target: str | None
    precision: Literal["auto", "fp16", "fp32"] | None
    weights: str | Mapping[str, str] | None
    max_size: str | int | None
    max_part: str | None
    activations: Literal["int8"] | None
    state: int | None
    chunk: str | int | Sequence[int] | None
    last_logits: bool | None
    carry: Mapping[str, str] | None
    cpu_only: bool | None
    opset: int | None
    reexport: bool | None
    verify: bool | None
    inputs: Samples | None
    input: Mapping[str, Any] | None
    roles: Mapping[str, str] | None
    range: Mapping[str, str | tuple[float, float]] | None
    min_snr: float | None
    engine: str | None
    verbose: bool | None
    report: PathLike | None
    images: Mapping[str, Image] | None
    color: str | Mapping[str, str] | None
    layout: str | Mapping[str, str] | None
    fit: str | Mapping[str, str] | None
    scale: Numbers | Mapping[str, Numbers] | None
    bias: Numbers | Mapping[str, Numbers] | None
    mean: Numbers | Mapping[str, Numbers] | None
    std: Numbers | Mapping[str, Numbers] | None
    labels: Labels | None
    detector: str | None
    predicted_name: str | None
    regressor: bool | None
    custom_layers: bool | None
    axes: Mapping[str, Sequence[int]] | None
    pipeline: Pipeline | PathLike | None
    pre: str | Sequence[Step] | None
    post: str | Sequence[Step] | None
    rename: Mapping[str, str] | None
    describe: Mapping[str, str] | None
    author: str | None
    license: str | None
    description: str | None
    model_version: str | None
    metadata: Mapping[str, str] | None
    strip_metadata: bool | None
    preview: str | None
    print_after: str | Sequence[str] | None
    timings: bool | None


class InspectKeywords(TypedDict, total=False):
    shapes: Mapping[str, Shape] | None
    dims: Mapping[str, Size | list[int] | str] | None
    default_shape: Mapping[str, Shape] | None
    bind: Mapping[str, Any] | None
    outputs: Sequence[str] | None
    signature: str | None
    all_signatures: bool | None
    function: Mapping[str, PathLike] | None
    task: str | None
    target: str | None
    precision: Literal["auto", "fp16", "fp32"] | None
    weights: str | Mapping[str, str] | None
    max_size: str | int | None
    max_part: str | None
    activations: Literal["int8"] | None
    state: int | None
    chunk: str | int | Sequence[int] | None
    last_logits: bool | None
    carry: Mapping[str, str] | None
    cpu_only: bool | None
    opset: int | None
    reexport: bool | None
    inputs: Samples | None
    input: Mapping[str, Any] | None
    roles: Mapping[str, str] | None
    range: Mapping[str, str | tuple[float, float]] | None
    min_snr: float | None
    images: Mapping[str, Image] | None
    color: str | Mapping[str, str] | None
    layout: str | Mapping[str, str] | None
    fit: str | Mapping[str, str] | None
    scale: Numbers | Mapping[str, Numbers] | None
    bias: Numbers | Mapping[str, Numbers] | None
    mean: Numbers | Mapping[str, Numbers] | None
    std: Numbers | Mapping[str, Numbers] | None
    labels: Labels | None
    detector: str | None
    predicted_name: str | None
    regressor: bool | None
    custom_layers: bool | None
    axes: Mapping[str, Sequence[int]] | None
    pipeline: Pipeline | PathLike | None
    pre: str | Sequence[Step] | None
    post: str | Sequence[Step] | None
    rename: Mapping[str, str] | None
    describe: Mapping[str, str] | None
    author: str | None
    license: str | None
    description: str | None
    model_version: str | None
    metadata: Mapping[str, str] | None
    strip_metadata: bool | None
    preview: str | None
    values: bool | None
    graph: PathLike | None
    ir: bool | None
    optimized: bool | None
    stop_after: str | None
    print_after: str | Sequence[str] | None
    timings: bool | None


class VerifyKeywords(TypedDict, total=False):
    bind: Mapping[str, Any] | None
    signature: str | None
    function: Mapping[str, PathLike] | None
    inputs: Samples | None
    input: Mapping[str, Any] | None
    roles: Mapping[str, str] | None
    range: Mapping[str, str | tuple[float, float]] | None
    min_snr: float | None
    engine: str | None
    verbose: bool | None
    report: PathLike | None
