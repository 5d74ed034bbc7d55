"""Keeps the exports of files and folders, so that trying another flag is quick."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from pippin import _core
from pippin._torch.export import Export

_RECORD = "export.json"
_EXPORTERS = ("torch", "onnxscript", "transformers", "timm")


def _home() -> Path:
    if given := os.environ.get("PIPPIN_CACHE"):
        return Path(given).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pippin").absolute()


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _stamp(file: Path) -> tuple[str, str, int, int, int]:
    status = file.stat()
    return file.name, str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _key(files: Sequence[Path], settings: Any) -> str:
    code = [file.read_text() for file in sorted(Path(__file__).parent.glob("*.py"))]
    versions = [_core.version(), *map(_version, _EXPORTERS)]
    facts = repr([[_stamp(file) for file in files], settings, versions, code])
    return hashlib.sha256(facts.encode()).hexdigest()[:24]


def _moved(export: Export, old: Path, new: Path) -> Export:
    export.path = str(new / Path(export.path).relative_to(old))
    if "inputs" in export.defaults:
        export.defaults["inputs"] = str(new / Path(export.defaults["inputs"]).relative_to(old))
    return export


def cached(files: Sequence[Path], settings: Any, make: Callable[[Path], Export]) -> Export:
    """`make` fills a folder. It is called unless these files were exported with these settings."""
    folder = _home() / "exports" / _key(files, settings)
    if not (folder / _RECORD).is_file():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            staged = Path(tempfile.mkdtemp(prefix=".", dir=folder.parent))
        except OSError as error:
            raise _core.BadInputError(
                f"cannot keep the export: {error}; name a folder in $PIPPIN_CACHE"
            ) from None
        try:
            record = asdict(_moved(make(staged), staged, Path()))
            (staged / _RECORD).write_text(json.dumps(record))
            if not (folder / _RECORD).is_file():  # Another process may have been faster.
                shutil.rmtree(folder, ignore_errors=True)
                staged.rename(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
    return _moved(Export(**json.loads((folder / _RECORD).read_text())), Path(), folder)
