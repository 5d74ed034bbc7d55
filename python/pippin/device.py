"""Compares a converted model with its source on this Mac's CPU, GPU and Neural Engine.

python -m pippin.device face.onnx Face.mlpackage
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from pippin import _core
from pippin._commands import verify
from pippin._options import PathLike, Samples
from pippin._results import Verification
from pippin._runtimes import Unavailable, coremltools_on_mac, private_copy

_ENGINES = {"CPU": "coreml-cpu", "GPU": "coreml-gpu", "Neural Engine": "coreml-ane"}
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

    @property
    def is_as_estimated(self) -> bool:
        if self.op.startswith("cast ") and self.obstacle is None:
            return True  # The estimate leaves out the casts at a model's inputs and outputs.
        return (self.unit == "Neural Engine") == (self.obstacle is None)


@dataclass(frozen=True)
class DeviceCheck:
    runs: dict[str, Verification]
    """By the unit that was allowed beside the CPU."""
    ops: list[Placed]
    """Empty for a model that is not an ML Program."""

    @property
    def passed(self) -> bool:
        return all(run.passed for run in self.runs.values())

    @property
    def json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "runs": {unit: run.json for unit, run in self.runs.items()},
            "ops": [asdict(op) for op in self.ops],
        }

    def __str__(self) -> str:
        return "\n".join([*(run.text for run in self.runs.values()), *self._placement_lines()])

    def _placement_lines(self) -> Iterator[str]:
        if not self.ops:
            return
        width = max(len(op.op) for op in self.ops)
        yield f"  {'Op':{width}}  {'Unit':13}  Pippin's estimate"
        for op in self.ops:
            estimate = f"off: {op.obstacle}" if op.obstacle else "able to use the Neural Engine"
            yield f"{' ' if op.is_as_estimated else '!'} {op.op:{width}}  {op.unit:13}  {estimate}"
        counts = Counter(op.unit for op in self.ops).most_common()
        yield "Ops by unit: " + ", ".join(f"{unit} {count}" for unit, count in counts)


def _operations(block: Any) -> Iterator[Any]:
    for operation in block.operations:
        yield operation
        for inner in operation.blocks:
            yield from _operations(inner)


def _placement(tools: Any, path: str) -> list[Placed]:
    spec = tools.utils.load_spec(path)
    if spec.WhichOneof("Type") != "mlProgram":
        return []
    units = tools.ComputeUnit.CPU_AND_NE
    model = tools.models.MLModel(path, compute_units=units)  # It owns the compiled folder.
    plan = tools.models.compute_plan.MLComputePlan.load_from_path(
        model.get_compiled_model_path(), compute_units=units
    )
    function = plan.model_structure.program.functions[
        spec.description.defaultFunctionName or "main"
    ]
    obstacles = _core.likely_off_neural_engine(path)
    placed = []
    for operation in _operations(function.block):
        usage = plan.get_compute_device_usage_for_mlprogram_operation(operation)
        if usage is None or not operation.outputs:  # A constant runs nowhere.
            continue
        # The plan names an op with its opset, as in "ios16.conv".
        label = f"{operation.operator_name.rpartition('.')[2]} '{operation.outputs[0].name}'"
        unit = type(usage.preferred_compute_device).__name__
        placed.append(Placed(label, _UNITS.get(unit, unit), obstacles.get(label)))
    return placed


def check(
    source: PathLike, converted: PathLike, *, inputs: Samples = (), **options: Any
) -> DeviceCheck:
    """The options are those of `pippin.verify`. Raises UnsupportedError on any system but a Mac."""
    try:
        tools = coremltools_on_mac()
    except Unavailable as error:
        raise _core.UnsupportedError(str(error)) from None
    runs = {
        unit: verify(source, converted, inputs=inputs, engine=engine, **options)
        for unit, engine in _ENGINES.items()
    }
    if any(trial["failure"] for trial in runs["Neural Engine"].json["trials"]):
        return DeviceCheck(
            runs, []
        )  # Core ML may have crashed, and the plan is made in this process.
    with tempfile.TemporaryDirectory() as scratch:
        return DeviceCheck(runs, _placement(tools, private_copy(str(converted), scratch)))


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m pippin.device", description=__doc__.splitlines()[0])
    parser.add_argument("source")
    parser.add_argument("converted", help="a .mlpackage or .mlmodel")
    parser.add_argument("--inputs", default=(), help="an .npz file or a folder; by default seeded")
    parser.add_argument("--min-snr", help="the bar for every output, in dB")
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
