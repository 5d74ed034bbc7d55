"""The first line of the Neural Engine's estimate."""

import numpy as np
import pytest

from cli import pippin
from small_onnx import save_model


@pytest.mark.parametrize(("blocks", "is_poor"), [(2, False), (6, True)])
def test_many_changes_of_unit_are_a_poor_fit(blocks, is_poor, tmp_path):
    steps = " ".join(f"c{i} = Conv(x{i}, w) x{i + 1} = Tan(c{i})" for i in range(blocks))
    graph = f"(float[1,2,4,4] x0) => (float[1,2,4,4] x{blocks}) {{ {steps} }}"
    source = save_model(tmp_path / "m.onnx", graph, w=np.full((2, 2, 1, 1), 0.3, np.float32))
    done = pippin("convert", source, "--precision=fp16", "-o", tmp_path / "m.mlpackage")
    (line,) = (line for line in done.stdout.splitlines() if line.startswith("Neural Engine"))
    assert f"{2 * blocks - 1} changes of unit" in line
    assert ("poor fit" in line, "100.0%" in line) == (is_poor, not is_poor)
