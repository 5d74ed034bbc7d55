"""Converts small PyTorch modules with Pippin and with Apple's converters, and checks each result.

Usage: converters.py [MODULE...]. It prints the table of converters in docs/pytorch.md, and on
standard error the cause of each failure.
"""

import copy
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

# conda's PyTorch needs its own C++ library, and so must load before the system's does.
import torch

# isort: split
import coreai_torch
import coremltools
import numpy as np
from converter_modules import MODULES

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "build/python"))
import pippin

CALLS = 3
MIN_SNR = 30


def by_pippin(module: Any, example: Any, folder: Path) -> pippin.Model:
    pippin.convert(module, folder / "m.mlpackage", inputs=example)
    return pippin.load(folder / "m.mlpackage")


def by_coremltools(module: Any, example: Any, folder: Path) -> pippin.Model:
    program = torch.export.export(module, (example,)).run_decompositions({})
    model = coremltools.convert(program, minimum_deployment_target=coremltools.target.iOS18)
    model.save(str(folder / "m.mlpackage"))
    return pippin.load(folder / "m.mlpackage")


def by_coreai_torch(module: Any, example: Any, folder: Path) -> pippin.Model:
    program = torch.export.export(module, (example,))
    program = program.run_decompositions(coreai_torch.get_decomp_table())
    converted = coreai_torch.TorchConverter().add_exported_program(program).to_coreai()
    converted.save_asset(folder / "m.aimodel")
    return pippin.load(folder / "m.aimodel", engine="coreai")


Converter = Callable[[Any, Any, Path], pippin.Model]
CONVERTERS: dict[str, Converter] = {
    "Pippin": by_pippin,
    f"coremltools {coremltools.__version__}": by_coremltools,
    f"coreai-torch {coreai_torch.__version__}": by_coreai_torch,
}


def agrees(model: pippin.Model, module: Any, draw: Callable[[], Any]) -> bool:
    """The calls are one stream, so that a lost buffer shows."""
    for _ in range(CALLS):
        x = draw()
        want = module(x).double().numpy()
        got, *_ = model.predict({model.inputs[0].name: x.numpy()}).values()
        if got.shape != want.shape:
            return False
        if not np.square(want - got).sum() <= np.square(want).sum() / 10 ** (MIN_SNR / 10):
            return False
    return True


def outcome(name: str, converter: str) -> str:
    torch.manual_seed(0)
    make, draw = MODULES[name]
    module = make().eval()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        failure = "fails"
        try:
            model = CONVERTERS[converter](copy.deepcopy(module), draw(), Path(folder))
            failure = "not run"
            return "right" if agrees(model, module, draw) else "differs"
        except Exception as error:
            print(f"{name}, {converter}: {' '.join(str(error).split())[:200]}", file=sys.stderr)
            return failure


def main() -> None:
    rows = {name: [outcome(name, c) for c in CONVERTERS] for name in sys.argv[1:] or MODULES}
    counts = [
        f"{column.count('right')} of {len(rows)}" for column in zip(*rows.values(), strict=True)
    ]
    print(f"| Module | {' | '.join(CONVERTERS)} |")
    print("|---" * (1 + len(CONVERTERS)) + "|")
    for name, cells in (rows | {"**Right**": counts}).items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
