import pytest
import torch


@pytest.fixture(autouse=True)
def _own_cache_and_seed(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPPIN_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "m.mlpackage"
