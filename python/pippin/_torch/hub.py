"""The files of a model on the Hugging Face Hub, or of a folder like one."""

import json
from pathlib import Path
from typing import Any

from pippin._core import BadInputError, UnsupportedError

PREFIX = "hf:"
_SETTINGS = ("*.json", "*.jinja", "vocab.txt", "merges.txt", "*.model")
_SAFETENSORS = "model*.safetensors"
_PICKLES = "pytorch_model*.bin"
_OTHER_RUNTIMES = ("onnx/*", "openvino/*", "coreml/*")
TRUST = "if you trust it, give --trust-code, or trust_code=True in Python"


def holds_weights(folder: Path) -> bool:
    """A folder with ONNX files of its own is an export already."""
    if not (folder / "config.json").is_file() or any(folder.glob("*.onnx")):
        return False
    if any(folder.glob("onnx/*.onnx")):
        return False
    return any(folder.glob("*.safetensors")) or any(folder.glob(_PICKLES))


def download(name: str, trusts_code: bool) -> Path:
    """`name` is ORG/NAME, with @REVISION or without. Only what an export needs is fetched."""
    import huggingface_hub

    repository, _, revision = name.partition("@")

    def fetch(*patterns: str) -> Path:
        try:
            folder = huggingface_hub.snapshot_download(
                repository,
                revision=revision or None,
                allow_patterns=list(patterns),
                ignore_patterns=list(_OTHER_RUNTIMES),
            )
        except Exception as error:
            cause = " ".join(str(error).split())
            raise BadInputError(f"cannot download {PREFIX}{name}: {cause}") from error
        return Path(folder)

    folder = fetch(*_SETTINGS, _SAFETENSORS, *(["*.py"] if trusts_code else []))
    if trusts_code and not any(folder.glob(_SAFETENSORS)):
        fetch(_PICKLES)
    return folder


def read_config(folder: Path) -> dict[str, Any]:
    try:
        config = json.loads((folder / "config.json").read_text())
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot read the model's config.json: {error}") from None
    if not isinstance(config, dict):
        raise BadInputError("the model's config.json is not an object")
    return config


def require_safe_weights(folder: Path, trusts_code: bool) -> None:
    if not any(folder.glob("*.safetensors")) and not trusts_code:
        raise BadInputError(f"the model has no safetensors, and a pickle can run code; {TRUST}")


def refusal_of_code() -> UnsupportedError:
    return UnsupportedError(f"the model needs code of its own, which is not run; {TRUST}")


def settings_files(folder: Path) -> list[Path]:
    """What describes the model and its tokenizer, with sentence-transformers' stages."""
    patterns = (*_SETTINGS, "[0-9]_*/config.json")
    return sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})


def source_files(folder: Path) -> list[Path]:
    """All that an export depends on."""
    patterns = ("*.safetensors", _PICKLES, "*.py")
    others = (file for pattern in patterns for file in folder.glob(pattern) if file.is_file())
    return settings_files(folder) + sorted(others)
