"""Loads the model of a folder that transformers or timm saved."""

import re
from pathlib import Path
from typing import Any

import torch
import transformers

from pippin._core import BadInputError, Error, UnsupportedError
from pippin._torch import hub
from pippin._torch.untrained import mark_untrained


def _is_pooled(folder: Path) -> bool:
    """sentence-transformers then loads the model without the head that its config may name."""
    modules = folder / "modules.json"
    return modules.is_file() and "Pooling" in modules.read_text()


def _class_of(folder: Path, config: dict[str, Any], trusts_code: bool) -> Any:
    [name, *_] = config.get("architectures") or [""]
    if _is_pooled(folder) and re.search(r"For[A-Z]|LMHead", str(name)):
        name = ""
    known = getattr(transformers, str(name), None)
    if isinstance(known, type) and issubclass(known, transformers.PreTrainedModel):
        return known
    own = config.get("auto_map") or {}
    if own and not trusts_code:
        raise hub.refusal_of_code()
    for loader, reference in own.items():
        if loader.startswith("AutoModel") and str(reference).endswith(f".{name}"):
            return getattr(transformers, loader)
    if name:
        version = transformers.__version__
        raise UnsupportedError(f"transformers {version} has no architecture called '{name}'")
    return transformers.AutoModel


def _from_transformers(folder: Path, config: dict[str, Any], trusts_code: bool) -> Any:
    if config.get("quantization_config"):
        raise UnsupportedError(
            "the model's weights are quantised for another runtime; give the model from which it "
            "was made, and compress that with --weights or --max-size"
        )
    model, report = _class_of(folder, config, trusts_code).from_pretrained(
        folder,
        dtype=torch.float32,
        # Any other choice in the config could name a kernel to fetch and run.
        attn_implementation="eager",
        experts_implementation="eager",
        trust_remote_code=trusts_code,
        use_safetensors=None if trusts_code else True,
        local_files_only=True,
        output_loading_info=True,
    )
    if any(key.startswith("pooler.") for key in report["missing_keys"]):
        model.pooler = None  # Many encoders are saved without this optional layer.
    for key, tensor in model.state_dict(keep_vars=True).items():
        if key in report["missing_keys"]:
            mark_untrained(tensor, key)
    return model


def _from_timm(folder: Path, trusts_code: bool) -> Any:
    if not (folder / "model.safetensors").is_file() and not trusts_code:
        raise BadInputError("the folder has no model.safetensors")
    try:
        import timm
    except ImportError:
        raise UnsupportedError("this source needs timm, of Pippin's extra `torch`") from None
    return timm.create_model(f"local-dir:{folder}", pretrained=True)


def load_pretrained(folder: Path, config: dict[str, Any], trusts_code: bool) -> Any:
    """In fp32 and in eval mode."""
    try:
        if "pretrained_cfg" in config:
            return _from_timm(folder, trusts_code).eval()
        return _from_transformers(folder, config, trusts_code).eval()
    except Error:
        raise
    except Exception as error:
        raise BadInputError(f"cannot load the model: {' '.join(str(error).split())}") from error
