"""Converts, verifies and classifies a JPEG with the installed command and the installed package."""

import os
import subprocess
import tempfile
import wave
from pathlib import Path

from PIL import Image

import pippin

MODEL = Path(__file__).resolve().parent.parent / "examples/shapes.onnx"


def command(*words: str) -> str:
    return subprocess.run(["pippin", *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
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
    with wave.open("silence.wav", "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(320))
    heard = subprocess.run(["pippin", "run", MODEL, "silence.wav"], capture_output=True, text=True)
    assert "a waveform has one long axis" in heard.stderr, heard.stderr  # So the file was read.
    assert os.path.isfile(pippin.delegate_path())
    print(f"{Path(pippin.__file__).parent} converts, verifies and classifies")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
