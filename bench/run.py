"""Measures Pippin beside cp, onnx2coreml, coremltools and coreai-onnx, in one run.

Usage: run.py [MODEL...]. It prints the last tables of docs/performance.md and draws its plot.
"""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from models import OTHER_MODELS, TORCH_MODELS, model_file

ROOT = Path(__file__).resolve().parent.parent
PIPPIN = str(ROOT / "build/pippin")
FOLDER = Path(os.environ.get("BENCH_FOLDER", ROOT / "build-bench"))
OUTPUT = FOLDER / "written/out.mlpackage"
# On a machine that has other work, only the CPU time of one core repeats.
IS_SHARED = bool(os.environ.get("BENCH_SHARED"))
THREADS = 1 if IS_SHARED else 2
FORMATS = ("mlpackage", "mlmodel", "aimodel", "onnx", "caffe2")
BEYOND_OTHERS = ("nodes_200k", "weights_2gib")

ONNX2COREML = "import sys, onnx2coreml; onnx2coreml.convert(sys.argv[1]).save(sys.argv[2])"
COREAI_ONNX = """
import pathlib, sys, coreai_onnx
coreai_onnx.convert(sys.argv[1]).save_asset(pathlib.Path(sys.argv[2]))
"""
COREMLTOOLS = """
import sys, coremltools, numpy, torch, models
model, example = models.torch_model(sys.argv[1])
port = coremltools.TensorType(shape=example[0].shape, dtype=example[0].numpy().dtype.type)
target = coremltools.target.iOS16
traced = torch.jit.trace(model, example, check_trace=False)
outputs = [coremltools.TensorType(dtype=numpy.float32)]  # The source's type, which Pippin keeps.
done = coremltools.convert(traced, inputs=[port], outputs=outputs, minimum_deployment_target=target)
done.save(sys.argv[2])
"""


@dataclass
class Cost:
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.mebibytes:.0f} MiB"


def measure(command: list[str | Path], repeats: int = 1) -> Cost | None:
    """The fastest run of the whole process, or None if it fails."""
    costs = []
    for _ in range(repeats):
        shutil.rmtree(OUTPUT.parent, ignore_errors=True)
        OUTPUT.parent.mkdir()
        # A child of this large process would inherit its peak memory, so GNU time stands between.
        start = time.perf_counter()
        timed: list[str | Path] = ["time", "-f", "%U %S %M", *command]
        done = subprocess.run(timed, cwd=ROOT / "bench", capture_output=True)
        if done.returncode:
            return None
        user, system, peak = map(float, done.stderr.split()[-3:])
        costs.append(Cost(user + system if IS_SHARED else time.perf_counter() - start, peak / 1024))
    return min(costs, key=lambda cost: cost.seconds)


def op_count() -> int:
    """Of the package last written, without its constants."""
    from coremltools.models.utils import load_spec

    function = load_spec(str(OUTPUT)).mlProgram.functions["main"]
    operations = function.block_specializations[function.opset].operations
    return sum(op.type != "const" for op in operations)


def memory_row(name: str) -> list[str]:
    """The peak for each output format, or a dash where the format cannot hold the model."""
    row = [name]
    for extension in FORMATS:
        flags = ["--reexport"] if extension in ("onnx", "caffe2") else ["--precision", "fp16"]
        output = OUTPUT.with_suffix(f".{extension}")
        cost = measure([PIPPIN, "convert", model_file(name, FOLDER), "-o", output, *flags])
        row.append(f"{cost.mebibytes:.0f}" if cost else "-")
    return row


def ratio(first: Cost | None, second: Cost | None) -> str:
    return f"{first.seconds / second.seconds:.3g}" if first and second else "-"


def core_ai_row(name: str) -> list[str]:
    """coreai-onnx keeps fp32, so the two are compared there."""
    path, output = model_file(name, FOLDER), OUTPUT.with_suffix(".aimodel")
    convert: list[str | Path] = [PIPPIN, "convert", path, "-o", output, "--precision"]
    peer = measure([sys.executable, "-c", COREAI_ONNX, path, output])
    single, half = (measure([*convert, precision], 5) for precision in ("fp32", "fp16"))
    assert single and half, f"{name} does not convert"
    program = (output / "main.mlirb").replace(FOLDER / "main.mlirb")
    parts = measure(["cp", path, OUTPUT], 5), measure(["openssl", "dgst", "-sha256", program], 5)
    program.unlink()
    floor = Cost(sum(part.seconds for part in parts if part), 0)
    return [name, str(half), ratio(half, floor), str(single), str(peer or "-")]


def benchmark(name: str) -> tuple[list[str], dict[str, Cost | None]]:
    path = model_file(name, FOLDER)
    data = path.with_suffix(".data")
    convert: list[str | Path] = [PIPPIN, "convert", path, "-o", OUTPUT]
    costs = {"cp": measure(["cp", data if data.exists() else path, OUTPUT], 5)}
    costs["Pippin, fp16"] = ours = measure([*convert, "--precision", "fp16"], 5)
    assert ours, f"{name} does not convert"
    ops = str(op_count())
    if name not in BEYOND_OTHERS:
        costs["Pippin, auto and verified"] = measure([*convert, "--verify"], 2)
        costs["onnx2coreml"] = measure([sys.executable, "-c", ONNX2COREML, path, OUTPUT])
    if name in TORCH_MODELS:
        costs["coremltools"] = measure([sys.executable, "-c", COREMLTOOLS, name, OUTPUT])
        ops += f" / {op_count() if costs['coremltools'] else '-'}"
    row = [
        name,
        str(ours),
        ratio(ours, costs["cp"]),
        ratio(costs.get("onnx2coreml"), ours),
        ratio(costs.get("coremltools"), ours),
        ratio(costs.get("onnx2coreml"), costs.get("Pippin, auto and verified")),
        ops,
    ]
    return row, costs


def plot(costs: dict[str, dict[str, Cost | None]], path: Path) -> None:
    from matplotlib import pyplot, rcParams

    rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(8, 4), layout="constrained")
    tools = dict.fromkeys(tool for row in costs.values() for tool in row)
    for tool, marker in zip(tools, "|osD^", strict=False):
        points = [(cost.seconds, name) for name, row in costs.items() if (cost := row.get(tool))]
        axes.scatter([p[0] for p in points], [p[1] for p in points], label=tool, marker=marker)
    axes.set(xscale="log", xlabel="seconds, whole process")
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    print(
        "| Model | Pippin, fp16 | Pippin / `cp` | onnx2coreml / Pippin | coremltools / Pippin "
        "| onnx2coreml / Pippin, auto and verified "
        "| Ops: Pippin / coremltools |"
    )
    print("|---" * 7 + "|")
    costs = {}
    for name in sys.argv[1:] or (*TORCH_MODELS, *OTHER_MODELS):
        row, costs[name] = benchmark(name)
        print(f"| {' | '.join(row)} |", flush=True)
    print(f"\n| Peak MiB | {' | '.join(f'`.{extension}`' for extension in FORMATS)} |")
    print("|---" * (1 + len(FORMATS)) + "|")
    for name in costs:
        print(f"| {' | '.join(memory_row(name))} |", flush=True)
    print(
        "\n| To Core AI | Pippin, fp16 | / (`cp` + `openssl dgst`) | Pippin, fp32 | coreai-onnx |"
    )
    print("|---" * 5 + "|")
    for name in (name for name in costs if name in TORCH_MODELS):
        print(f"| {' | '.join(core_ai_row(name))} |", flush=True)
    if not sys.argv[1:]:
        plot(costs, ROOT / "docs/performance.svg")


if __name__ == "__main__":
    main()
