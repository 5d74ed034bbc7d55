"""What a model has found in a picture or a sound. Places are in the pixels of that picture."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pippin import _core
from pippin._arrays import from_array


@dataclass(frozen=True)
class ScoredLabel:
    label: str | int
    score: float


@dataclass(frozen=True)
class Keypoint:
    x: float
    y: float
    score: float | None = None


@dataclass(frozen=True)
class Detection:
    label: str | int
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    keypoints: list[Keypoint]
    mask: NDArray[np.bool_] | None = field(repr=False, compare=False)


@dataclass(frozen=True)
class Region:
    label: str | int
    share: float
    """Of the part of the picture that the model saw."""


@dataclass(frozen=True, eq=False)
class Findings:
    """What the model's task does not give is empty or None. The best of a list comes first."""

    labels: list[ScoredLabel]
    detections: list[Detection]
    keypoints: list[Keypoint]
    regions: list[Region]
    text: str | None
    notices: list[str]
    classes: NDArray[np.int32] | None = field(repr=False)
    """Each pixel's class, or -1 where the model did not see the picture."""
    depth: NDArray[np.float32] | None = field(repr=False)
    embedding: NDArray[np.float32] | None = field(repr=False)
    outputs: dict[str, NDArray[Any]] = field(repr=False)


def _keypoints(owner: dict[str, Any]) -> list[Keypoint]:
    return [Keypoint(**point) for point in owner.get("keypoints", ())]


def read_findings(
    text: str, outputs: list[_core.Array], maps: list[_core.Array], notices: list[str]
) -> Findings:
    found = json.loads(text)
    by_name = {array.name: from_array(array) for array in maps}
    detections = [
        Detection(d["label"], d["score"], tuple(d["box"]), _keypoints(d), by_name.get(f"mask/{i}"))
        for i, d in enumerate(found.get("detections", ()))
    ]
    return Findings(
        labels=[ScoredLabel(**entry) for entry in found.get("labels", ())],
        detections=detections,
        keypoints=_keypoints(found),
        regions=[Region(**entry) for entry in found.get("regions", ())],
        text=found.get("text"),
        notices=notices,
        classes=by_name.get("classes"),
        depth=by_name.get("depth"),
        embedding=np.array(found["embedding"], np.float32) if "embedding" in found else None,
        outputs={array.name: from_array(array) for array in outputs},
    )
