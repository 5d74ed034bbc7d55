"""Steps to put before and after a model. docs/steps.md tells what each does."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Ints = Sequence[int]
Size = int | Sequence[int]
Numbers = float | Sequence[float]


@dataclass(frozen=True)
class Step:
    name: str
    arguments: Mapping[str, Any]

    def wired(self, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> Step:
        """The step, reading earlier values by name, or giving names to its results."""
        wiring = {"inputs": list(inputs), "outputs": list(outputs)}
        return replace(self, arguments={**self.arguments, **{k: v for k, v in wiring.items() if v}})

    def __str__(self) -> str:
        """The short form."""
        arguments = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in self.arguments.items())
        return f"{self.name}({','.join(arguments)})"


@dataclass(frozen=True)
class Input:
    """An input of a pipeline. A string in its shape is a free size."""

    name: str
    dtype: str
    shape: Sequence[int | str]


@dataclass(frozen=True)
class Pipeline:
    pre: Sequence[Step] = ()
    post: Sequence[Step] = ()
    inputs: Sequence[Input] = ()
    outputs: Sequence[str] = ()

    def to_json(self) -> str:
        """What `--pipeline` takes."""
        fields = {
            "inputs": [vars(port) for port in self.inputs],
            "pre": [{"step": step.name, **step.arguments} for step in self.pre],
            "post": [{"step": step.name, **step.arguments} for step in self.post],
            "outputs": list(self.outputs),
        }
        return json.dumps({"version": 1, **{k: v for k, v in fields.items() if v}}, indent=2)


def _step(name: str, **arguments: Any) -> Step:
    given = {key.rstrip("_"): value for key, value in arguments.items() if value is not None}
    return Step(name, {key: np.asarray(value).tolist() for key, value in given.items()})


def log_mel(bands: int = 80, samples: int = 480_000) -> Step:
    return _step("log_mel", bands=bands, samples=samples)


def standardize() -> Step:
    return _step("standardize")


def mean_pool() -> Step:
    return _step("mean_pool")


def first_token() -> Step:
    return _step("first_token")


def last_token() -> Step:
    return _step("last_token")


def ctc_greedy(blank: int = 0) -> Step:
    return _step("ctc_greedy", blank=blank)


def l2_normalize(axis: int = -1) -> Step:
    return _step("l2_normalize", axis=axis)


def identity() -> Step:
    return _step("identity")


def reverse_axis(axis: int = -1) -> Step:
    return _step("reverse_axis", axis=axis)


def split(parts: int | None = None, axis: int = -1, sizes: Ints | None = None) -> Step:
    return _step("split", parts=parts, axis=axis, sizes=sizes)


def squeeze(axes: Ints | None = None) -> Step:
    return _step("squeeze", axes=axes)


def unsqueeze(axes: Ints) -> Step:
    return _step("unsqueeze", axes=axes)


def transpose(perm: Ints) -> Step:
    return _step("transpose", perm=perm)


def softmax(axis: int = -1) -> Step:
    return _step("softmax", axis=axis)


def sigmoid() -> Step:
    return _step("sigmoid")


def argmax(axis: int = -1, keepdims: bool = False) -> Step:
    return _step("argmax", axis=axis, keepdims=keepdims)


def topk(k: int, axis: int = -1, largest: bool = True) -> Step:
    return _step("topk", k=k, axis=axis, largest=largest)


def cast(to: str, from_: str | None = None) -> Step:
    return _step("cast", to=to, from_=from_)


def resize(
    size: Size, policy: str | None = None, filter: str = "linear", antialias: bool = False
) -> Step:
    return _step("resize", size=size, policy=policy, filter=filter, antialias=antialias)


def center_crop(size: Size) -> Step:
    return _step("center_crop", size=size)


def letter_box(size: Size, fill: float = 0) -> Step:
    return _step("letter_box", size=size, fill=fill)


def bytes_to_float() -> Step:
    return _step("bytes_to_float")


def float_to_bytes() -> Step:
    return _step("float_to_bytes")


def normalize(mean: Numbers, std: Numbers) -> Step:
    return _step("normalize", mean=mean, std=std)


def to_channels_first() -> Step:
    return _step("to_channels_first")


def to_channels_last() -> Step:
    return _step("to_channels_last")


def grayscale() -> Step:
    return _step("grayscale")


def rgb_to_ycbcr() -> Step:
    return _step("rgb_to_ycbcr")


def ycbcr_to_rgb() -> Step:
    return _step("ycbcr_to_rgb")


def split_boxes(objectness: bool = False) -> Step:
    return _step("split_boxes", objectness=objectness)


def convert_boxes(from_: str, to: str = "xyxy") -> Step:
    return _step("convert_boxes", from_=from_, to=to)


def anchors(strides: Ints, per_cell: Ints) -> Step:
    return _step("anchors", strides=strides, per_cell=per_cell)


def threshold(score: float = 0.5) -> Step:
    return _step("threshold", score=score)


def nms(
    iou: float = 0.45,
    score: float = 0.25,
    max_boxes: int = 100,
    background: int | None = None,
    *,
    best_class: bool = False,
    blend: bool = False,
) -> Step:
    switches = {"best_class": best_class or None, "blend": blend or None}
    return _step(
        "nms", iou=iou, score=score, max_boxes=max_boxes, background=background, **switches
    )


def split_keypoints(numbers: int = 3) -> Step:
    return _step("split_keypoints", numbers=numbers)


def scale_points(normalized: bool = False, order: str = "xy") -> Step:
    return _step("scale_points", normalized=normalized, order=order)


def instance_masks() -> Step:
    return _step("instance_masks")


def add_background(axis: int = 1) -> Step:
    return _step("add_background", axis=axis)


def scale_boxes(normalized: bool = False) -> Step:
    return _step("scale_boxes", normalized=normalized)
