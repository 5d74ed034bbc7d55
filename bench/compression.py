"""Loss against size, beside coremltools.optimize, on ResNet-18. See docs/compression.md.

Both tools start from the same fp16 package, and Pippin's executor runs every result. The pictures
are seeded crops of the photographs that scikit-image ships.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import coremltools
import numpy as np
import onnxruntime
import skimage.data
import timm
import torch
from coremltools.optimize import coreml as apple
from PIL import Image

BUILD = Path(__file__).resolve().parent.parent / "build"
sys.path.insert(0, str(BUILD / "python"))
import pippin  # noqa: E402

Feed = dict[str, Any]
PIPPIN_FLAGS = (
    "--weights int8",
    "--weights int4",
    "--weights int4 --inputs {samples}",
    "--weights palette4 --inputs {samples}",
    "--max-size 6.6MB --inputs {samples}",
)
APPLE_FORMS: dict[str, tuple[Callable[..., Any], Any]] = {
    "int8 per channel": (apple.linear_quantize_weights, apple.OpLinearQuantizerConfig()),
    "int4 in blocks of 32": (
        apple.linear_quantize_weights,
        apple.OpLinearQuantizerConfig(dtype="int4", granularity="per_block", block_size=32),
    ),
    "4-bit palette, k-means": (apple.palettize_weights, apple.OpPalettizerConfig(nbits=4)),
}


def crops(photos: list[Any], count: int) -> Iterator[Feed]:
    rng = np.random.default_rng(0)
    for photo in photos * count:
        side = int(min(photo.shape[:2]) * rng.uniform(0.5, 1))
        top, left = (rng.integers(0, size - side + 1) for size in photo.shape[:2])
        part = Image.fromarray(photo[top : top + side, left : left + side]).resize((224, 224))
        pixels = (np.asarray(part) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield {"input": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)}


def divergence(want: Any, got: Any) -> float:
    want, got = (x - np.logaddexp.reduce(x, -1, keepdims=True) for x in (want, got))
    return float((np.exp(want) * (want - got)).sum(-1).mean())


def compare(folder: Path) -> None:
    source, package, samples = folder / "resnet.onnx", folder / "m.mlpackage", folder / "samples"
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    example = (torch.rand(1, 3, 224, 224),)
    torch.onnx.export(network, example, source, input_names=["input"], dynamo=False)
    samples.mkdir()
    for index, feed in enumerate(crops([skimage.data.astronaut(), skimage.data.rocket()], 24)):
        np.savez(samples / f"{index}.npz", **feed)
    unseen = list(crops([skimage.data.chelsea(), skimage.data.coffee()], 16))
    session = onnxruntime.InferenceSession(source)
    want = np.concatenate([session.run(None, feed)[0] for feed in unseen], dtype=np.float64)

    def print_row(tool: str, setting: str, path: Path) -> None:
        model = pippin.load(path)
        got = np.concatenate([next(iter(model.predict(feed).values())) for feed in unseen])
        size = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
        loss = divergence(want, got.astype(np.float64))
        print(f"| {tool} | {setting} | {size / 1e6:.1f} | {loss:.2g} |", flush=True)

    print("| Tool | Setting | MB | Divergence |\n|---|---|---|---|")
    plain = pippin.convert(source, folder / "fp16.mlpackage", target="ios18", precision="fp16")
    for name, (compress, config) in APPLE_FORMS.items():
        loaded = coremltools.models.MLModel(str(plain.path), skip_model_load=True)
        compress(loaded, apple.OptimizationConfig(config)).save(str(package))
        print_row("coremltools", name, package)
    for flags in PIPPIN_FLAGS:
        words = [word.format(samples=samples) for word in flags.split()]
        command = [str(BUILD / "pippin"), "convert", str(source), "-o", str(package), *words]
        subprocess.run(command, check=True, capture_output=True)
        print_row("Pippin", f"`{flags.removesuffix(' {samples}')}`", package)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
