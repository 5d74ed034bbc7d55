"""Published models with their trained weights, from the Hugging Face hub."""

import functools
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

RNG = np.random.default_rng(0)
TOKENS = 128


def downloaded(repository: str) -> Callable[[Path], None]:
    def fetch(folder: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copy(hf_hub_download(repository, "onnx/model.onnx"), folder)

    return fetch


def exported(repository: str, task: str) -> Callable[[Path], None]:
    def export(folder: Path) -> None:
        import torch

        torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
        from optimum.exporters.onnx import main_export

        options = {"library_name": "transformers", "framework": "pt", "do_validation": False}
        main_export(repository, folder, task=task, opset=17, **options)

    return export


def export_resnet(folder: Path) -> None:
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    example = (torch.rand(1, 3, 224, 224),)
    torch.onnx.export(model, example, folder / "model.onnx", input_names=["input"], dynamo=False)


@dataclass
class Trained:
    make: Callable[[Path], None]
    inputs: dict[str, Any] = field(default_factory=dict)
    file: str = "model.onnx"

    def path(self, folder: Path) -> Path:
        """Makes the model unless it is there already."""
        if not (folder / self.file).exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.make(folder)
        return folder / self.file


MODELS = {
    "resnet18": Trained(export_resnet, {"input": RNG.random((1, 3, 224, 224), np.float32)}),
    "minilm": Trained(
        downloaded("Xenova/all-MiniLM-L6-v2"),
        {
            "input_ids": RNG.integers(1000, 9000, (1, TOKENS)),
            "attention_mask": np.ones((1, TOKENS), np.int64),
            "token_type_ids": np.zeros((1, TOKENS), np.int64),
        },
    ),
    "whisper": Trained(
        exported("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
        {"input_features": RNG.random((1, 80, 3000), np.float32)},
        "encoder_model.onnx",
    ),
    "detr": Trained(
        exported("facebook/detr-resnet-50", "object-detection"),
        {"pixel_values": RNG.random((1, 3, 480, 480), np.float32)},
    ),
    "kokoro": Trained(
        downloaded("onnx-community/Kokoro-82M-v1.0-ONNX"),
        {
            "input_ids": RNG.integers(1, 100, (1, 16)),
            "style": RNG.normal(0, 0.1, (1, 256)).astype(np.float32),
            "speed": np.ones(1, np.float32),
        },
    ),
}
DECODER = Trained(exported("HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past"))
