"""Measures the default conversion and the executor on trained models, beside cp and onnxruntime.

Usage: trained.py [MODEL...]. It prints the first tables of docs/performance.md.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from run import FOLDER, IS_SHARED, OUTPUT, PIPPIN, ROOT, THREADS, Cost, measure
from trained_models import DECODER, MODELS

sys.path.insert(0, str(ROOT / "build/python"))
import pippin

CLOCK = time.process_time if IS_SHARED else time.perf_counter
ROUNDS = 3
SECONDS_A_ROUND = 0.7
PAST = 100


def session_for(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.log_severity_level = 3
    # Otherwise its threads would keep the cores from the run that follows.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(path, options)


def fastest(*runs: Callable[[], object], seconds: float = SECONDS_A_ROUND) -> list[float]:
    """In seconds. They take turns, so that a busy spell of the machine does not fall on one."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for run, own in zip(runs, times, strict=True):
            end = time.perf_counter() + seconds
            while time.perf_counter() < end:
                start = CLOCK()
                run()
                own.append(CLOCK() - start)
    return [min(own) for own in times]


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def cost_of(*command: str | Path, repeats: int = 1) -> Cost:
    cost = measure(list(command), repeats)
    assert cost, f"{command} fails"
    return cost


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.{int(seconds < 0.1)}f} ms"


def beside(seconds: float, reference: float) -> str:
    return f"{milliseconds(seconds)} ({seconds / reference:.2f})"


def model_row(name: str) -> None:
    path, inputs = MODELS[name].path(FOLDER / name), MODELS[name].inputs
    shapes = [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in inputs.items()]
    convert: list[str | Path] = [PIPPIN, "convert", path, "-o", OUTPUT, *shapes]
    copy = cost_of("cp", path, OUTPUT, repeats=3)
    default = cost_of(*convert)
    half = cost_of(*convert, "--precision=fp16", repeats=3)
    session, source, package = session_for(path), pippin.load(path), pippin.load(OUTPUT)
    theirs, *ours = fastest(
        lambda: session.run(None, inputs),
        lambda: source.predict(inputs),
        lambda: package.predict(inputs),
    )
    costs = (f"{cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB" for cost in (default, half))
    runs = (beside(seconds, theirs) for seconds in ours)
    print_row(name, f"{copy.seconds:.2f} s", *costs, milliseconds(theirs), *runs)


def decoder_rows() -> None:
    path = DECODER.path(FOLDER / "smollm")
    session = session_for(path)
    caches = [port for port in session.get_inputs() if "past" in port.name]
    feeds = {
        "input_ids": np.array([[5]]),
        "attention_mask": np.ones((1, PAST + 1), np.int64),
        "position_ids": np.array([[PAST]]),
    } | {p.name: np.zeros((1, p.shape[1], PAST, p.shape[3]), np.float32) for p in caches}
    step = {"input_ids": np.array([[5]]), "past_length": np.array([PAST])}
    print_head("SmolLM2-135M", "Convert", "`cp`", "A token", "onnxruntime")
    copy = cost_of("cp", path, OUTPUT, repeats=3)
    for weights in ("fp16", "int8", "int4", "palette4"):
        flags = ["--state=512", "--chunk=1,64", "--precision=fp16"]
        flags += [f"--weights={weights}"] * (weights != "fp16")
        cost = cost_of(PIPPIN, "convert", path, "-o", OUTPUT, *flags)
        package = pippin.load(OUTPUT)
        theirs, ours = fastest(partial(session.run, None, feeds), partial(package.predict, step))
        calibrates = weights in ("int4", "palette4")
        converting = "-" if calibrates else f"{cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB"
        copying, reference = f"{copy.seconds:.2f} s", milliseconds(theirs)
        print_row(weights, converting, copying, beside(ours, theirs), reference)


def recurrent_rows() -> None:
    print_head("Steps of an LSTM", "Executor", "onnxruntime")
    weights = [numpy_helper.from_array(np.full((1, 256, 64), 0.01, np.float32), "w")]
    node = helper.make_node("LSTM", ["x", "w", "w"], ["y"], hidden_size=64)
    for steps in (2000, 16000):
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [steps, 1, 64])
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
        graph = helper.make_graph([node], "lstm", [x], [y], weights)
        path, opsets = FOLDER / "lstm.onnx", [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
        feeds = {"x": np.ones((steps, 1, 64), np.float32)}
        theirs, ours = fastest(
            partial(session_for(path).run, None, feeds), partial(pippin.load(path).predict, feeds)
        )
        print_row(str(steps), beside(ours, theirs), milliseconds(theirs))


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    FOLDER.mkdir(exist_ok=True)
    names = sys.argv[1:] or [*MODELS, "smollm", "lstm"]
    print_head(
        "Model", "`cp`", "`convert`", "`convert`, fp16", "onnxruntime", "Source", "fp16 package"
    )
    for name in names:
        if name in MODELS:
            model_row(name)
    if "smollm" in names:
        decoder_rows()
    if "lstm" in names:
        recurrent_rows()


if __name__ == "__main__":
    main()
