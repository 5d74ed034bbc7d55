"""Models of the kinds that phones run: MediaPipe's own, and others with seeded random weights."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

MEDIAPIPE_RELEASE = "mediapipe==0.10.14"  # Its wheel holds the models.
MEDIAPIPE = (
    "face_detection_short_range",
    "face_detection_full_range_sparse",
    "face_landmark",
    "iris_landmark",
    "palm_detection_lite",
    "hand_landmark_full",
    "pose_detection",
    "pose_landmark_full",
    "selfie_segmentation",
)
TORCHVISION = (
    "mobilenet_v2",
    "mobilenet_v3_small",
    "efficientnet_b0",
    "shufflenet_v2_x1_0",
    "squeezenet1_1",
    "regnet_y_400mf",
    "lraspp_mobilenet_v3_large",
)
QUANTISED = ("mobilenet_v2", "squeezenet1_1")
PICTURE = (1, 3, 224, 224)


def fetch_from_mediapipe(path: Path) -> None:
    package = path.parent / "mediapipe"
    if not package.exists():
        install = ["install", "--quiet", "--no-deps", f"--target={package}", MEDIAPIPE_RELEASE]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shutil.copy(next(package.rglob(path.name)), path)


def export(model: Any, shape: tuple[int, ...], path: Path) -> None:
    import torch

    torch.onnx.export(model.eval(), (torch.rand(shape),), path, input_names=["x"], dynamo=False)


def export_from_torchvision(path: Path) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    options = {"weights_backbone": None} if path.stem.startswith("lraspp") else {}
    model = torchvision.models.get_model(path.stem, **options)
    with torch.no_grad():
        for parameter in model.parameters():  # The exporter would merge those that are equal.
            parameter += 0.01 * torch.randn_like(parameter)
        for _ in range(40):  # Without real statistics in its batch norms, the signal dies out.
            model(torch.rand(2, 3, 64, 64))
    export(model, PICTURE, path)


def quantise(source: str, path: Path) -> None:
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        left = iter([{"x": np.random.default_rng(0).random(PICTURE, np.float32)}])

        def get_next(self) -> Any:
            return next(self.left, None)

    quantization.quantize_static(
        phone_model(f"{source}.onnx", path.parent),
        path,
        Samples(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def export_recurrent(kind: str, steps: int, path: Path) -> None:
    import torch

    torch.manual_seed(0)
    export(getattr(torch.nn, kind)(40, 128, num_layers=2), (steps, 1, 40), path)


def fit_trees(kind: str, path: Path) -> None:
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn import ensemble

    examples = np.random.default_rng(0).random((1000, 20), np.float32)
    model = getattr(ensemble, kind)(max_depth=6, random_state=0)
    model.fit(examples, np.sin(6 * examples).sum(axis=1))
    converted = to_onnx(model, initial_types=[("x", FloatTensorType([16, 20]))])
    path.write_bytes(converted.SerializeToString())


MAKERS: dict[str, Callable[[Path], None]] = {
    **{f"{name}.tflite": fetch_from_mediapipe for name in MEDIAPIPE},
    **{f"{name}.onnx": export_from_torchvision for name in TORCHVISION},
    **{f"{name}_int8.onnx": partial(quantise, name) for name in QUANTISED},
    "lstm_100_steps.onnx": partial(export_recurrent, "LSTM", 100),
    "gru_100_steps.onnx": partial(export_recurrent, "GRU", 100),
    "lstm_1_step.onnx": partial(export_recurrent, "LSTM", 1),
    "random_forest.onnx": partial(fit_trees, "RandomForestRegressor"),
    "gradient_boosting.onnx": partial(fit_trees, "GradientBoostingRegressor"),
}


def phone_model(name: str, folder: Path) -> Path:
    """Makes the model unless it is there already."""
    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        MAKERS[name](folder / name)
    return folder / name
