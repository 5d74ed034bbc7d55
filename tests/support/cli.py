"""Drives build/pippin as a user would."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PIPPIN_BUILD", ROOT / "build"))
FAILED_VERIFICATION, BAD_INPUT, UNSUPPORTED, INCONCLUSIVE = 1, 2, 3, 4
os.environ["PIPPIN_CHECK_PASSES"] = "1"


class Refused(Exception):
    """Pippin ended with one of its own failure codes and a message."""

    def __init__(self, status, message):
        super().__init__(f"exit {status}: {message}")
        self.status = status
        self.message = message


def pippin(*arguments):
    """The finished process. Raises Refused for a clean failure; a crash fails the test."""
    done = subprocess.run(
        [BUILD / "pippin", *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )
    if FAILED_VERIFICATION <= done.returncode <= INCONCLUSIVE and done.stderr:
        raise Refused(done.returncode, done.stderr)
    assert done.returncode == 0, f"exit {done.returncode}: {done.stderr}"
    return done


def pippin_json(*arguments):
    return json.loads(pippin(*arguments, "--json").stdout)


def run(model, feeds, scratch, *flags):
    """The model's outputs by name, in its own order."""
    np.savez(scratch / "inputs.npz", **feeds)
    pippin("run", model, "--inputs", scratch / "inputs.npz", "-o", scratch / "out.npz", *flags)
    with np.load(scratch / "out.npz") as archive:
        return dict(archive)


def assert_close(got, want, rtol=1e-3, atol=1e-5):
    """Integers and strings must be equal. Core ML gives a scalar the shape [1]."""
    got, want = np.asarray(got), np.asarray(want)
    if want.ndim == 0:
        got = got.reshape(())
    assert got.shape == want.shape
    if want.dtype.kind in "iubUO":
        np.testing.assert_array_equal(got, want)
        return
    want = want.astype(np.float64)
    scale = np.clip(np.abs(want[np.isfinite(want)]).max(initial=0), 1, 1000)
    np.testing.assert_allclose(got.astype(np.float64), want, rtol=rtol, atol=atol * scale)
