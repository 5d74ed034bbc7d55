"""Times one run of each phone model by the executor, beside onnxruntime or LiteRT.

Usage: phone.py [FILE_NAME...]. It prints the table of phone models in docs/performance.md.
"""

import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from phone_models import MAKERS, phone_model
from run import FOLDER, ROOT, THREADS
from trained import fastest, print_head, print_row, session_for

sys.path.insert(0, str(ROOT / "build/python"))
import pippin

Feeds = dict[str, Any]
RNG = np.random.default_rng(0)
SECONDS_A_ROUND = 0.2


def by_onnxruntime(path: Path) -> tuple[Feeds, Callable[[], object]]:
    session = session_for(path)
    feeds = {port.name: RNG.random(port.shape, np.float32) for port in session.get_inputs()}
    return feeds, partial(session.run, None, feeds)


def by_litert(path: Path) -> tuple[Feeds, Callable[[], object]]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=THREADS)
    interpreter.allocate_tensors()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    feeds = {port["name"]: RNG.random(port["shape"], np.float32) for port in inputs}

    def run() -> object:
        for port in inputs:
            interpreter.set_tensor(port["index"], feeds[port["name"]])
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in outputs]

    return feeds, run


def model_row(name: str) -> float:
    """Gives the executor's time over the reference's."""
    path = phone_model(name, FOLDER / "phone")
    feeds, reference = by_litert(path) if path.suffix == ".tflite" else by_onnxruntime(path)
    own = partial(pippin.load(path).predict, feeds)
    theirs, ours = fastest(reference, own, seconds=SECONDS_A_ROUND)
    print_row(name, f"{1000 * theirs:.3f} ms", f"{1000 * ours:.3f} ms", f"{ours / theirs:.2f}")
    return ours / theirs


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    print_head("Model", "LiteRT or onnxruntime", "Executor", "Ratio")
    ratios = {name: model_row(name) for name in sys.argv[1:] or MAKERS}
    worst = max(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    print(f"\nGeometric mean of {len(ratios)}: {mean:.2f}. Worst: {ratios[worst]:.2f}, {worst}.")


if __name__ == "__main__":
    main()
