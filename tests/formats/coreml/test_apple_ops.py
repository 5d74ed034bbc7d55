"""The Core ML readers and the executor, against the values in Apple's own op tests."""

import os
import re
import subprocess
import sys
from pathlib import Path

import coremltools
import pytest

from cli import ROOT

TOOLS = Path(coremltools.__file__).parent
OPS = TOOLS / "converters/mil/mil/ops/tests"
LATER = [OPS / f"iOS{version}" for version in range(15, 19)]
LAYERS = TOOLS / "test/neural_network/test_numpy_nn_layers.py"

# Each is a selection, with the least numbers of programs and networks that it must compare.
# Quantisation needs PyTorch to load, and state needs a Mac.
SELECTIONS = {
    "elementwise": ([OPS / "iOS14", "-k", "activation or elementwise or reduction"], 40, 40),
    "shapes": ([OPS / "iOS14", "-k", "tensor_ or scatter or control_flow"], 40, 40),
    "layers": (
        [OPS / "iOS14", "-k", "test_pool or test_linear or normaliz or recurrent or resizing"],
        20,
        20,
    ),
    "later": (
        [*LATER, f"--ignore={OPS}/iOS17/test_quantization.py", "-k", "not test_states"],
        90,
        0,
    ),
    "networks": ([f"{LAYERS}::SimpleTest"], 0, 25),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_apple_op_tests(name, tmp_path):
    arguments, programs, networks = SELECTIONS[name]
    (tmp_path / "pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", "-p", "apple_op_plugin", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [*command, "-q", "--tb=short", "--disable-warnings", "-c", "pytest.ini", *arguments],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests/support")},
    )
    assert done.returncode == 0, done.stdout[-8000:]
    counts = re.search(r"compared (\d+) programs and (\d+) networks", done.stdout)
    assert int(counts[1]) >= programs
    assert int(counts[2]) >= networks
