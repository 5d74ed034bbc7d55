"""Seeded damage to files of each format ends in a result or a message, never in a crash.

DAMAGE_ROUNDS sets how many files to try.
"""

import os
import random
import shutil
import subprocess

import pytest

import pippin
from cli import BAD_INPUT, BUILD, UNSUPPORTED
from onnx_nodes import NAMES, case
from tflite_cases import CASES

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "200"))
OUTPUTS = ("mlpackage", "mlmodel", "aimodel", "onnx", "caffe2")
UNDAMAGED = (".json", ".hash")


def sound_model(kind, folder, rng):
    if kind == "tflite":
        return rng.choice(list(CASES.values())).save(folder)
    while True:
        source = case(rng.choice([name for name in NAMES if "expanded" not in name]))[0]
        if kind == "onnx":
            return folder / shutil.copy(source, folder / "model.onnx")
        try:
            pippin.convert(source, folder / f"model.{kind}", precision="fp32")
            return folder / f"model.{kind}"
        except pippin.Error:
            continue


def damage(model, rng):
    files = sorted(path for path in model.rglob("*") if path.is_file()) or [model]
    path = rng.choice(
        [path for path in files if path.stat().st_size and path.suffix not in UNDAMAGED]
    )
    data = bytearray(path.read_bytes())
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(data))
        data[at] = rng.choice([0, 1, 2, 127, 255, data[at] ^ 1, data[at] ^ 2, rng.randrange(256)])
    path.write_bytes(data)


@pytest.mark.parametrize("kind", ["tflite", *OUTPUTS])
def test_damage(kind, tmp_path):
    rng, crashes = random.Random(kind), []
    for round_ in range(ROUNDS):
        folder = tmp_path / str(round_)
        folder.mkdir()
        model = sound_model(kind, folder, rng)
        damage(model, rng)
        flags = ["-o", folder / f"out.{rng.choice(OUTPUTS)}", "--precision=fp16", "--reexport"]
        command = [BUILD / "pippin", "convert", model, *flags]
        done = subprocess.run(command, capture_output=True, timeout=60)
        if done.returncode in (0, BAD_INPUT, UNSUPPORTED):
            shutil.rmtree(folder)
        else:
            crashes.append(f"{model} {flags[1].name}: {done.returncode} {done.stderr[-120:]}")
    assert not crashes, "\n".join(crashes)
