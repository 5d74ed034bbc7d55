"""Tells PyTorch's sources from others, and gives a command their export."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pippin._core import BadInputError, UnsupportedError
from pippin._torch import hub
from pippin._torch.cache import cached
from pippin._torch.engine import Engine, Functions
from pippin._torch.export import Export

_NEW_INTERFACE = ("images", "pipeline", "pre", "task")
"""With these, the model's inputs are no longer the module's."""
_IMPLIED = {
    "convert": ("carry", "dims", "inputs", "shapes", "task"),
    "inspect": ("carry", "dims", "shapes", "task"),
    "run": ("carry",),
    "verify": ("inputs",),
}


def is_pytorch(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if isinstance(source, str) and source.startswith(hub.PREFIX):
            return not os.path.exists(source)
        return hub.holds_weights(path) if os.path.isdir(path) else path.suffix.lower() == ".pt2"
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.nn.Module | torch.export.ExportedProgram)


def _require(*packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise UnsupportedError(
            f"this source needs {', '.join(missing)}; install Pippin's extra `torch`, as in: "
            "pip install '.[torch]'"
        )


def _export_file(path: Path, sizes: Mapping[str, Any], trusts_code: bool) -> Export:
    if not path.is_file():
        raise BadInputError(f"cannot open {path}: there is no such file")
    if not trusts_code:
        raise BadInputError(f"{path}: a .pt2 file holds pickles, which can run code; {hub.TRUST}")
    _require("torch", "onnxscript")

    def make(folder: Path) -> Export:
        from pippin._torch.programs import export_program_file

        return export_program_file(path, sizes, folder)

    def load() -> Functions:
        from pippin._torch.programs import load_program_functions

        return load_program_functions(path, export)

    export = cached([path], sizes, make)
    return replace(export, engine=Engine(load))


def _export_folder(source: str, sizes: Mapping[str, Any], trusts_code: bool) -> Export:
    _require("torch", "onnxscript", "transformers", "huggingface_hub")
    path = Path(source)
    if not path.is_dir():
        path = hub.download(source.removeprefix(hub.PREFIX), trusts_code)
    hub.read_config(path)
    hub.require_safe_weights(path, trusts_code)

    def make(folder: Path) -> Export:
        from pippin._torch.pretrained import export_pretrained

        return export_pretrained(path, sizes, folder, trusts_code)

    def load() -> Functions:
        from pippin._torch.pretrained import load_pretrained_functions

        return load_pretrained_functions(path, export, trusts_code)

    export = cached(hub.source_files(path), [sizes, trusts_code], make)
    return replace(export, engine=Engine(load))


def export_path(source: str, options: Mapping[str, Any], trusts_code: bool) -> Export:
    """The export of a .pt2 file, a folder or a name on the Hub."""
    sizes = {keyword: dict(options.get(keyword) or {}) for keyword in ("shapes", "dims")}
    if source.lower().endswith(".pt2") and not os.path.isdir(source):
        return _export_file(Path(source), sizes, trusts_code)
    return _export_folder(source, sizes, trusts_code)


@contextmanager
def exported(source: Any, options: Mapping[str, Any], trusts_code: bool) -> Iterator[Export]:
    """That of a module or a program lasts only as long as the context."""
    if isinstance(source, str | os.PathLike):
        yield export_path(os.fspath(source), options, trusts_code)
        return
    _require("onnxscript")
    from pippin._torch.modules import export_module
    from pippin._torch.programs import export_program

    is_module = isinstance(source, sys.modules["torch"].nn.Module)
    with tempfile.TemporaryDirectory(prefix="pippin-") as folder:
        yield (export_module if is_module else export_program)(source, options, Path(folder))


def options_for(
    command: str, export: Export, options: Mapping[str, Any], output: str = ""
) -> dict[str, Any]:
    """The keywords with which `command` takes the export in the place of its source."""
    implied = {key: export.defaults[key] for key in _IMPLIED[command] if key in export.defaults}
    # A task's images and labels are those of Apple's formats.
    is_for_app = Path(output).suffix.lower() in (".mlpackage", ".mlmodel", ".aimodel")
    if options.get("task") or not (is_for_app or options.get("target")):
        implied.pop("task", None)
    if "carry" in implied:
        implied["carry"] = implied["carry"] | dict(options.get("carry") or {})
    merged = {**options, **implied}
    if "inputs" not in implied:
        if not isinstance(export.defaults.get("inputs"), list):
            return merged
        return {key: value for key, value in merged.items() if key != "inputs"}

    given = options.get("inputs")
    are_examples = isinstance(implied["inputs"], list) and not isinstance(given, str | os.PathLike)
    if given is not None and not are_examples:
        merged["inputs"] = given
    elif any(merged.get(keyword) for keyword in (*_NEW_INTERFACE, "bind", "input")):
        del merged["inputs"]
    return merged
