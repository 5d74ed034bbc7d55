"""Tries the installed command and package: a classifier on a JPEG, and a sound model on a WAV.

Its argument is what make_tone_model.py wrote.
"""

import os
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
from PIL import Image

import pippin

MODEL = Path(__file__).resolve().parent.parent / "examples/shapes.onnx"


def command(*words: str) -> str:
    return subprocess.run(["pippin", *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def try_picture() -> None:
    square = Image.new("L", (160, 160))
    square.paste(255, (30, 30, 130, 130))
    square.save("square.jpg")
    Path("labels.txt").write_text("disc\nsquare\ncross\nring\n")

    flags = "-o Shapes.mlpackage --image=image --scale=1/255 --labels=labels.txt --verify"
    command("convert", str(MODEL), *flags.split())
    ranking = command("run", "Shapes.mlpackage", "--input=image=square.jpg")
    assert ranking.split("Best labels\n")[1].split()[1] == "square", ranking

    verification = pippin.convert(MODEL, "Plain.mlpackage", verify=True).verification
    assert verification is not None and verification.passed
    answer = pippin.load("Shapes.mlpackage").predict({"image": Image.open("square.jpg")})
    assert answer["classLabel"].tolist() == ["square"]


def try_sound(model: str) -> None:
    tone = 8000 * np.sin(2 * np.pi * 2000 * np.arange(44100) / 44100)
    with wave.open("high.wav", "wb") as sound:
        sound.setparams((1, 2, 44100, 0, "NONE", ""))
        sound.writeframes(tone.astype("<i2").tobytes())
    flags = "-o Tones.mlpackage --role=waveform=sound:16000 --inputs=high.wav --verify"
    command("convert", model, *flags.split())
    command("run", "Tones.mlpackage", "high.wav", "-o", "levels.npz")
    low, high = np.load("levels.npz")["levels"].ravel()
    assert high > 10 * low, (low, high)


def main() -> None:
    try_picture()
    try_sound(sys.argv[1])
    assert os.path.isfile(pippin.delegate_path())
    print(f"{Path(pippin.__file__).parent} converts, verifies and runs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
