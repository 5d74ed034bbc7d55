"""Makes an export folder of a folder from the Hub."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from pippin._commands import inspect
from pippin._core import Error, UnsupportedError
from pippin._torch import hub
from pippin._torch.decoders import decoder_functions, export_decoder
from pippin._torch.encoder_decoders import encoder_decoder_functions, export_encoder_decoder
from pippin._torch.encoders import encoder_functions, export_encoder
from pippin._torch.engine import Functions
from pippin._torch.export import Export
from pippin._torch.loading import load_pretrained


def _copy_settings(source: Path, folder: Path) -> None:
    for file in hub.settings_files(source):
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)


def _write_tokenizer(source: Path, folder: Path) -> None:
    """Older folders have only a vocabulary, from which transformers makes the whole tokenizer."""
    if (folder / "tokenizer.json").is_file() or not any(source.glob("vocab.*")):
        return
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if whole := getattr(tokenizer, "backend_tokenizer", None):
        whole.save(str(folder / "tokenizer.json"))


def _timm_labels(model: Any, config: dict[str, Any]) -> dict[int, str]:
    from timm.data import ImageNetInfo, infer_imagenet_subset

    labels = config.get("label_names")
    if not labels and (subset := infer_imagenet_subset(model)):
        labels = ImageNetInfo(subset).label_descriptions(detailed=True)
    return dict(enumerate(labels or []))


def _write_labels(model: Any, config: dict[str, Any], folder: Path) -> None:
    """A config leaves out the labels that its library takes by default."""
    labels = _timm_labels(model, config) if "pretrained_cfg" in config else model.config.id2label
    if labels:
        (folder / "config.json").write_text(json.dumps({"id2label": labels} | config))


def _export(model: Any, source: Path, sizes: Mapping[str, Any], folder: Path) -> Export:
    if not isinstance(model, transformers.GenerationMixin):
        return export_encoder(model, source, sizes, folder)
    if model.config.is_encoder_decoder:
        return export_encoder_decoder(model, source, folder)
    return export_decoder(model, folder)


def load_pretrained_functions(source: Path, export: Export, trusts_code: bool) -> Functions:
    model = load_pretrained(source, hub.read_config(source), trusts_code)
    if not isinstance(model, transformers.GenerationMixin):
        return encoder_functions(model, source, export)
    if model.config.is_encoder_decoder:
        return encoder_decoder_functions(model, source)
    return decoder_functions(model)


def _task_of(model: Any, export: Export) -> str:
    """Fails unless the folder has all that the task needs."""
    if not isinstance(model, transformers.GenerationMixin):
        sizes = {keyword: export.defaults[keyword] for keyword in ("shapes", "dims")}
        inspect(export.path, task="auto", target="ios18", precision="fp32", **sizes)
        return "auto"
    is_whisper = model.config.model_type == "whisper"
    needs_start = model.config.is_encoder_decoder
    for name in ["tokenizer.json", *(["generation_config.json"] if needs_start else [])]:
        if not Path(export.path, name).is_file():
            raise UnsupportedError(f"the folder has no {name}")
    return "transcribe" if is_whisper else "generate"


def export_pretrained(
    source: Path, sizes: Mapping[str, Any], folder: Path, trusts_code: bool
) -> Export:
    config = hub.read_config(source)
    model = load_pretrained(source, config, trusts_code)
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            export = _export(model, source, sizes, folder)
    except (Error, OSError, MemoryError):
        raise
    except Exception as error:
        raise UnsupportedError(
            f"{type(model).__name__} does not take the usual inputs of its kind: {error}; in "
            "Python, convert the module with `inputs`"
        ) from error
    export.path = str(folder)
    _copy_settings(source, folder)
    _write_tokenizer(source, folder)
    _write_labels(model, config, folder)
    try:
        export.defaults["task"] = _task_of(model, export)
    except Error:
        export.notices["no_task"] = (
            "the model keeps its own ports, since no task fits it as it is; the task auto tells why"
        )
    return export
