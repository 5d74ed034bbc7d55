"""Exports a pretrained model that keeps no cache: for pictures, sound or text."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from pippin._core import UnsupportedError
from pippin._torch.engine import Functions
from pippin._torch.export import Export
from pippin._torch.modules import export_examples, functions_of
from pippin._torch.ports import Tensors
from pippin._torch.sizes import BATCH_NAMES

_LONGEST_TEXT = 512
_USUAL_TEXT = 16
_PADDING = 3
_USUAL_SAMPLES = 16000
_SOUND_LENGTHS = (1600, 480000)
_AXES = {
    2: ("batch_size", "sequence_length"),
    3: ("batch_size", "rows", "columns"),
    4: ("batch_size", "num_channels", "height", "width"),
}
"""By an input's rank, the names that `dims` may use. Most are Optimum's."""


class _Results(torch.nn.Module):
    """Leaves out caches and, of a model with a head, its hidden states and lesser heads."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, **inputs: torch.Tensor) -> Tensors:
        if not isinstance(self.model, transformers.PreTrainedModel):
            return {"logits": self.model(inputs["pixel_values"])}
        results = {k: x for k, x in self.model(**inputs).items() if torch.is_tensor(x)}
        if "logits" in results:
            results = {name: x for name, x in results.items() if not name.endswith("_logits")}
        if any("logits" in name for name in results):
            return {name: x for name, x in results.items() if "hidden_state" not in name}
        return results


def picture_shape(model: Any, folder: Path) -> list[int]:
    if not isinstance(model, transformers.PreTrainedModel):
        return [1, *model.pretrained_cfg["input_size"]]
    channels = getattr(model.config, "num_channels", 3)
    if channels == 3 and (folder / "preprocessor_config.json").is_file():
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        square = np.zeros((256, 256, 3), np.uint8)
        return list(processor(square, return_tensors="pt")["pixel_values"].shape)
    size = getattr(model.config, "image_size", 224)
    return [1, channels, *([size, size] if isinstance(size, int) else size)]


def _sound_shape(kind: str, folder: Path) -> list[int]:
    """A waveform's, or that of the spectrogram which the model's extractor makes of one."""
    if not (folder / "preprocessor_config.json").is_file():
        return [1, _USUAL_SAMPLES]
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, trust_remote_code=False)
    silence = np.zeros(_USUAL_SAMPLES, np.float32)
    return [1, *np.shape(extractor(silence, sampling_rate=extractor.sampling_rate)[kind][0])]


def _text(model: Any, generator: torch.Generator) -> Tensors:
    shape = (1, _USUAL_TEXT)
    example = {"input_ids": torch.randint(model.config.vocab_size, shape, generator=generator)}
    length = _USUAL_TEXT - _PADDING
    if isinstance(end := getattr(model.config, "eos_token_id", None), int):
        example["input_ids"][:, length - 1] = end  # Some heads read it.
    takes = inspect.signature(model.forward).parameters
    if "attention_mask" in takes:
        example["attention_mask"] = (torch.arange(_USUAL_TEXT) < length).long()[None]
    if "token_type_ids" in takes and getattr(model.config, "type_vocab_size", 0) > 1:
        example["token_type_ids"] = torch.randint(2, shape, generator=generator)
    return example


def _example(model: Any, folder: Path) -> Tensors:
    generator = torch.Generator().manual_seed(0)
    kind = getattr(model, "main_input_name", "pixel_values")
    if kind == "pixel_values":
        return {kind: torch.randn(picture_shape(model, folder), generator=generator)}
    if kind in ("input_values", "input_features"):
        return {kind: torch.randn(_sound_shape(kind, folder), generator=generator)}
    if kind == "input_ids" and hasattr(model.config, "vocab_size"):
        return _text(model, generator)
    raise UnsupportedError(
        f"Pippin cannot tell what {type(model).__name__} takes; in Python, convert the module "
        "with `inputs`"
    )


def encoder_functions(model: Any, source: Path, export: Export) -> Functions:
    return functions_of(_Results(model), _example(model, source), export)


def export_encoder(model: Any, source: Path, sizes: Mapping[str, Any], folder: Path) -> Export:
    example = _example(model, source)
    shapes, dims = dict(sizes["shapes"]), dict(sizes["dims"])
    for name in dims.keys() & BATCH_NAMES:
        dims["batch_size"] = dims.pop(name)
    if "input_ids" in shapes:
        shapes = {port: shapes["input_ids"] for port in example} | shapes
    elif "input_ids" in example:
        limit = getattr(model.config, "max_position_embeddings", None) or 0
        longest = limit if 0 < limit < _LONGEST_TEXT else _LONGEST_TEXT
        dims.setdefault("sequence_length", (1, longest))
    elif "input_values" in example and example["input_values"].dim() == 2:
        dims.setdefault("sequence_length", _SOUND_LENGTHS)
    for port, tensor in example.items():
        axes = zip(_AXES[tensor.dim()], tensor.shape, strict=True)
        shapes.setdefault(port, tuple(name if name in dims else size for name, size in axes))
    try:
        export, _ = export_examples(
            _Results(model), [example], {"shapes": shapes, "dims": dims}, folder
        )
    except UnsupportedError as error:
        if "sequence_length" in dims and not sizes["dims"] and not sizes["shapes"]:
            raise UnsupportedError(f"{error}\nIt may export at a fixed sequence_length.") from None
        raise
    return export
