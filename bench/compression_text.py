"""A language model's loss at one size, beside llama.cpp, on kinds of text that neither has seen.

See docs/compression.md. llama.cpp's programs must lie beside this Python.
"""

import inspect
import json.decoder
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnxruntime
from compression import BUILD, divergence
from sklearn.datasets import load_breast_cancer
from trained_models import exported
from write_gguf import write_gguf

sys.path.insert(0, str(BUILD / "python"))
import pippin
from pippin._tokenizer import Tokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# llama.cpp judges the second half of each window, and so both tools are judged there.
WINDOW, WINDOWS = 256, 2
SAMPLE_TOPICS = ("objects", "typesseq", "exceptions", "import", "class", "debugger")
LLAMA_FLAGS = ("--token-embedding-type", "q4_0")


def kinds_of_text() -> dict[str, str]:
    licence = Path(inspect.getfile(json)).parent.with_name("LICENSE.txt").read_text()
    return {
        "Chat": Path(__file__).with_name("chat.txt").read_text(),
        "Code": inspect.getsource(json.decoder)[1500:],
        "A licence": " ".join(licence[licence.index("1. This LICENSE AGREEMENT") :].split()),
        "A data sheet": load_breast_cancer().DESCR,
    }


def samples() -> str:
    return " ".join(" ".join(topics[name].split()) for name in SAMPLE_TOPICS)[:18_000]


def llama(program: str, *words: str | int | Path) -> str:
    command = [str(Path(sys.executable).with_name(f"llama-{program}")), *map(str, words)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return done.stdout + done.stderr


def llama_losses(folder: Path) -> tuple[Path, list[float]]:
    whole, small, weights = folder / "f32.gguf", folder / "small.gguf", folder / "imatrix.gguf"
    write_gguf(MODEL, whole)
    llama("imatrix", "-m", whole, "-f", folder / "samples.txt", "-c", WINDOW, "-o", weights)
    llama("quantize", "--imatrix", weights, *LLAMA_FLAGS, whole, small, "IQ4_XS")
    losses = []
    for text in kinds_of_text().values():
        (folder / "text.txt").write_text(text)
        common = ("-c", WINDOW, "--chunks", WINDOWS, "--kl-divergence-base", folder / "logits")
        llama("perplexity", "-m", whole, "-f", folder / "text.txt", "--no-escape", *common)
        said = llama("perplexity", "-m", small, "--kl-divergence", *common)
        losses.append(float(re.findall(r"Mean\s+KLD:\s+(\S+)", said)[0]))
    return small, losses


def pippin_losses(source: Path, package: Path) -> list[float]:
    tokenizer = Tokenizer(str(source.parent))
    session, model = onnxruntime.InferenceSession(source), pippin.load(package)
    fixed: dict[str, Any] = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past")
    }
    fixed |= {"attention_mask": np.ones((1, WINDOW), np.int64)}
    fixed |= {"position_ids": np.arange(WINDOW)[None]}

    def loss(row: Any) -> float:
        want = session.run(["logits"], fixed | {"input_ids": row})[0]
        got = model.predict({"input_ids": row, "past_length": np.zeros(1, np.int32)})["logits"]
        return divergence(*(np.float64(x[0, WINDOW // 2 : -1]) for x in (want, got)))

    losses = []
    for text in kinds_of_text().values():
        rows = np.array(tokenizer.encode(text)[: WINDOW * WINDOWS]).reshape(WINDOWS, 1, WINDOW)
        losses.append(float(np.mean([loss(row) for row in rows])))
    return losses


def print_row(tool: str, path: Path, losses: list[float]) -> None:
    size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
    figures = " | ".join(f"{loss:.3f}" for loss in [*losses, max(losses)])
    print(f"| {tool} | {size / 1e6:.1f} | {figures} |", flush=True)


def compare(folder: Path) -> None:
    source, package = folder / "export/model.onnx", folder / "m.mlpackage"
    exported(MODEL, "text-generation-with-past")(source.parent)
    (folder / "samples.txt").write_text(samples())
    print(f"| Tool | MB | {' | '.join(kinds_of_text())} | Worst |\n{'|---' * 7}|")
    print_row("llama.cpp, IQ4_XS, with samples", *llama_losses(folder))
    for tool, inputs in {"no samples": None, "with samples": folder / "samples.txt"}.items():
        pippin.convert(source, package, state=512, max_size="77MB", inputs=inputs)
        print_row(f"Pippin, {tool}", package, pippin_losses(source, package))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))
