"""Compares a converted model with its source on this Mac's CPU, GPU and Neural Engine.

python -m pippin.device face.onnx Face.mlpackage
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pippin import _core
from pippin._commands import verify
from pippin._options import PathLike, Samples
from pippin._results import Verification
from pippin._runtimes import TIMES_VARIABLE, Unavailable, coremltools_on_mac, private_copy

_ENGINE_SUFFIXES = {"CPU": "cpu", "GPU": "gpu", "Neural Engine": "ane"}
_UNITS = {
    "MLCPUComputeDevice": "CPU",
    "MLGPUComputeDevice": "GPU",
    "MLNeuralEngineComputeDevice": "Neural Engine",
}


@dataclass(frozen=True)
class Placed:
    op: str
    unit: str
    """Where Core ML's plan puts it, with the Neural Engine and the CPU allowed."""
    obstacle: str | None
    """Why Pippin expected it off the Neural Engine, if it did."""
    function: str = "main"

    @property
    def is_as_estimated(self) -> bool:
        if self.op.startswith("cast ") and self.obstacle is None:
            return True  # The estimate leaves out the casts at a model's inputs and outputs.
        return (self.unit == "Neural Engine") == (self.obstacle is None)


@dataclass(frozen=True)
class Timing:
    """Measured from Python, so a run includes the copying of its arrays."""

    unit: str
    function: str
    load_seconds: float
    """The longest, which includes compiling."""
    run_seconds: float
    """The median."""

    def __str__(self) -> str:
        return (
            f"{self.unit}, {self.function}: loads in {self.load_seconds:.2f} s, "
            f"runs in {1000 * self.run_seconds:.1f} ms"
        )


@dataclass(frozen=True)
class DeviceCheck:
    runs: dict[str, Verification]
    """By the unit that was allowed beside the CPU."""
    ops: list[Placed]
    """Empty for a model that is not an ML Program."""
    times: list[Timing] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return all(run.passed for run in self.runs.values())

    @property
    def json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "runs": {unit: run.json for unit, run in self.runs.items()},
            "ops": [asdict(op) for op in self.ops],
            "times": [asdict(timing) for timing in self.times],
        }

    def __str__(self) -> str:
        lines = [run.text for run in self.runs.values()]
        functions = dict.fromkeys(op.function for op in self.ops)
        for function in functions:
            lines += [f"The function {function}"] * (len(functions) > 1)
            lines += _placement_lines([op for op in self.ops if op.function == function])
        return "\n".join([*lines, *map(str, self.times)])


def _placement_lines(ops: list[Placed]) -> Iterator[str]:
    width = max(len(op.op) for op in ops)
    yield f"  {'Op':{width}}  {'Unit':13}  Pippin's estimate"
    for op in ops:
        estimate = f"off: {op.obstacle}" if op.obstacle else "able to use the Neural Engine"
        yield f"{' ' if op.is_as_estimated else '!'} {op.op:{width}}  {op.unit:13}  {estimate}"
    counts = Counter(op.unit for op in ops).most_common()
    yield "Ops by unit: " + ", ".join(f"{unit} {count}" for unit, count in counts)


def _operations(block: Any) -> Iterator[Any]:
    for operation in block.operations:
        yield operation
        for inner in operation.blocks:
            yield from _operations(inner)


def _placed_ops(tools: Any, path: str, name: str) -> Iterator[Placed]:
    units = tools.ComputeUnit.CPU_AND_NE
    model = tools.models.MLModel(path, compute_units=units)  # It owns the compiled folder.
    plan = tools.models.compute_plan.MLComputePlan.load_from_path(
        model.get_compiled_model_path(), compute_units=units
    )
    obstacles = _core.likely_off_neural_engine(path, name)
    for operation in _operations(plan.model_structure.program.functions[name].block):
        usage = plan.get_compute_device_usage_for_mlprogram_operation(operation)
        if usage is None or not operation.outputs:  # A constant runs nowhere.
            continue
        # The plan names an op with its opset, as in "ios16.conv".
        label = f"{operation.operator_name.rpartition('.')[2]} '{operation.outputs[0].name}'"
        unit = type(usage.preferred_compute_device).__name__
        yield Placed(label, _UNITS.get(unit, unit), obstacles.get(label), name)


def _placement(tools: Any, path: str) -> list[Placed]:
    """Changes the package: a plan is of the default function, so each becomes that in turn."""
    spec = tools.utils.load_spec(path)
    if spec.WhichOneof("Type") != "mlProgram":
        return []
    if not spec.description.functions:
        return list(_placed_ops(tools, path, "main"))
    placed: list[Placed] = []
    for function in spec.description.functions:
        spec.description.defaultFunctionName = function.name
        next(Path(path).rglob("*.mlmodel")).write_bytes(spec.SerializeToString())
        placed += _placed_ops(tools, path, function.name)
    return placed


def _timings(unit: str, log: Path) -> Iterator[Timing]:
    entries = [json.loads(line) for line in log.read_text().splitlines()]

    def seconds(stage: str, function: str) -> list[float]:
        return [e["seconds"] for e in entries if (e["stage"], e["function"]) == (stage, function)]

    for function in dict.fromkeys(e["function"] for e in entries if e["stage"] == "run"):
        load = max(seconds("open", "")) + max(seconds("load", function))
        yield Timing(unit, function or "main", load, statistics.median(seconds("run", function)))


@contextmanager
def _logging_times(log: Path) -> Iterator[None]:
    log.write_text("")
    os.environ[TIMES_VARIABLE] = str(log)
    try:
        yield
    finally:
        del os.environ[TIMES_VARIABLE]


def check(
    source: PathLike, converted: PathLike, *, inputs: Samples = (), **options: Any
) -> DeviceCheck:
    """The options are those of `pippin.verify`. Raises UnsupportedError on any system but a Mac."""
    is_core_ai = Path(converted).suffix.lower() == ".aimodel"
    try:
        tools = None if is_core_ai else coremltools_on_mac()
    except Unavailable as error:
        raise _core.UnsupportedError(str(error)) from None
    runs = {}
    times: list[Timing] = []
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "times.jsonl")
        for unit, suffix in _ENGINE_SUFFIXES.items():
            engine = f"{'coreai' if is_core_ai else 'coreml'}-{suffix}"
            with _logging_times(log):
                runs[unit] = verify(source, converted, inputs=inputs, engine=engine, **options)
            times += _timings(unit, log)
        # Core ML may have crashed, and the plan is made in this process.
        has_failed = any(trial["failure"] for trial in runs["Neural Engine"].json["trials"])
        if is_core_ai or has_failed:
            return DeviceCheck(runs, [], times)
        return DeviceCheck(runs, _placement(tools, private_copy(str(converted), scratch)), times)


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m pippin.device", description=__doc__.splitlines()[0])
    parser.add_argument("source")
    parser.add_argument("converted", help="a .mlpackage, .mlmodel or .aimodel")
    parser.add_argument("--inputs", default=(), help="an .npz file or a folder; by default seeded")
    parser.add_argument(
        "--min-snr", help="the lowest signal-to-noise ratio that an output may have, in dB"
    )
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args(words)
    try:
        result = check(given.source, given.converted, inputs=given.inputs, min_snr=given.min_snr)
    except _core.Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 3 if isinstance(error, _core.UnsupportedError) else 2
    print(json.dumps(result.json, indent=2) if given.json else result)
    if not result.passed:
        failed = [unit for unit, run in result.runs.items() if not run.passed]
        print(f"error: the model parts from its source on: {', '.join(failed)}", file=sys.stderr)
    return 0 if result.passed else 1


if __name__ == "__main__":
    sys.exit(main())
