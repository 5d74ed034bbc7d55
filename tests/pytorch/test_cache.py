"""The bound on the cache of exports."""

import os
import time
from pathlib import Path

import pytest

import pippin
from pippin._torch.cache import cached
from pippin._torch.export import Export


def export(name, hours_ago=0):
    """One of a megabyte. Gives its folder."""

    def make(folder):
        (folder / "model.onnx").write_bytes(bytes(1_000_000))
        return Export(str(folder))

    folder = Path(cached([], name, make).path)
    if hours_ago:
        os.utime(folder / "export.json", (time.time() - 3600 * hours_ago,) * 2)
    return folder


def test_least_recently_used_goes_first(monkeypatch):
    monkeypatch.setenv("PIPPIN_CACHE_GB", "0.0035")
    first, second, third = export("a", 9), export("b", 8), export("c", 7)
    export("a")
    fourth = export("d")
    assert set(first.parent.iterdir()) == {first, third, fourth} and not second.exists()


def test_exports_in_use_and_foreign_files_stay(monkeypatch):
    monkeypatch.setenv("PIPPIN_CACHE_GB", "0")
    recent = export("a")
    foreign, abandoned = recent.parent / "notes", recent.parent / ".staged-1"
    for folder in (foreign, abandoned):
        folder.mkdir()
        os.utime(folder, (0, 0))
    export("b", 2)
    newest = export("c")
    assert set(recent.parent.iterdir()) == {recent, foreign, newest}


def test_limit_is_a_number(monkeypatch):
    monkeypatch.setenv("PIPPIN_CACHE_GB", "much")
    with pytest.raises(pippin.BadInputError, match="PIPPIN_CACHE_GB"):
        export("a")
