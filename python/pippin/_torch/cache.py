"""Keeps the exports of files and folders, so that trying another flag is quick."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from pippin import _core
from pippin._torch.export import Export

_RECORD = "export.json"
_EXPORTERS = ("torch", "onnxscript", "transformers", "timm")
_KEY = re.compile(r"[0-9a-f]{24}")
_STAGED = ".staged-"
_LIMIT_VARIABLE = "PIPPIN_CACHE_GB"
_USUAL_LIMIT = "10"
_SECONDS_IN_USE = 3600
"""For so long after it asked for an export, another process may still be reading it."""
_SECONDS_UNTIL_ABANDONED = 24 * 3600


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
    code = [file.read_text() for file in sorted(Path(__file__).parent.rglob("*.py"))]
    versions = [_core.version(), *map(_version, _EXPORTERS)]
    facts = repr([[_stamp(file) for file in files], settings, versions, code])
    return hashlib.sha256(facts.encode()).hexdigest()[:24]


def _moved(export: Export, old: Path, new: Path) -> Export:
    export.path = str(new / Path(export.path).relative_to(old))
    if "inputs" in export.defaults:
        export.defaults["inputs"] = str(new / Path(export.defaults["inputs"]).relative_to(old))
    return export


def _most_bytes() -> float:
    given = os.environ.get(_LIMIT_VARIABLE) or _USUAL_LIMIT
    if not re.fullmatch(r"\d+(\.\d+)?", given):
        raise _core.BadInputError(f"${_LIMIT_VARIABLE} is a number of gigabytes, not '{given}'")
    return float(given) * 1e9


def _bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _prune(exports: Path, most_bytes: float) -> None:
    """Removes the exports that were used longest ago, and what killed processes left."""
    now, last_used = time.time(), {}
    for folder in exports.iterdir():
        if _KEY.fullmatch(folder.name) and (folder / _RECORD).is_file():
            last_used[folder] = (folder / _RECORD).stat().st_mtime
    for folder in exports.glob(f"{_STAGED}*"):
        if now - folder.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
            shutil.rmtree(folder)
    total = sum(map(_bytes_in, last_used))
    for folder in sorted(last_used, key=last_used.__getitem__):
        if total <= most_bytes or now - last_used[folder] < _SECONDS_IN_USE:
            return
        total -= _bytes_in(folder)
        (folder / _RECORD).unlink()  # First, so that a part of an export is never taken for one.
        shutil.rmtree(folder)


def cached(files: Sequence[Path], settings: Any, make: Callable[[Path], Export]) -> Export:
    """`make` fills a folder. It is called unless these files were exported with these settings."""
    folder = _home() / "exports" / _key(files, settings)
    most_bytes = _most_bytes()
    if not (folder / _RECORD).is_file():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            staged = Path(tempfile.mkdtemp(prefix=_STAGED, dir=folder.parent))
        except OSError as error:
            raise _core.BadInputError(
                f"cannot keep the export: {error}; name a folder in $PIPPIN_CACHE"
            ) from None
        try:
            record = asdict(replace(_moved(make(staged), staged, Path()), engine=None))
            (staged / _RECORD).write_text(json.dumps(record))
            if not (folder / _RECORD).is_file():  # Another process may have been faster.
                shutil.rmtree(folder, ignore_errors=True)
                staged.rename(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
    with suppress(OSError):  # The cache may be read-only, or another process may be pruning it.
        os.utime(folder / _RECORD)
        _prune(folder.parent, most_bytes)
    return _moved(Export(**json.loads((folder / _RECORD).read_text())), Path(), folder)
