"""What is said of PyTorch's files where torch is not needed. tests/pytorch has the rest."""

import subprocess
import sys

import pytest

from cli import BAD_INPUT, ROOT, Refused, pippin


def complaint_about(path):
    with pytest.raises(Refused) as caught:
        pippin("inspect", path)
    assert caught.value.status == BAD_INPUT
    return caught.value.message


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"GGUF" + bytes(20), "hf:ORG/NAME"),
        (b'\2\0\0\0\0\0\0\0{"a": 1}', "config.json"),
        (b"PK\3\4" + bytes(26) + b"m/data.pkl", "pippin.convert"),
        (b"PK\3\4" + bytes(26) + b"m/archive_format", ".pt2"),
    ],
)
def test_weights_say_what_to_give(tmp_path, content, advice):
    (tmp_path / "m").write_bytes(content)
    assert advice in complaint_about(tmp_path / "m")


def test_program_needs_trust(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)
    (tmp_path / "m.pt2").touch()
    assert "--trust-code" in complaint_about(tmp_path / "m.pt2")


def test_missing_extra_is_named():
    code = "import sys, pippin; sys.modules['torch'] = None; pippin.inspect('hf:some/model')"
    words = [sys.executable, "-c", code]
    done = subprocess.run(words, cwd=ROOT / "build/python", capture_output=True, text=True)
    assert "UnsupportedError" in done.stderr and "extra `torch`" in done.stderr
