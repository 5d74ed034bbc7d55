"""docs/operators.md is what the readers' and targets' tables say. UPDATE_DOCS=1 rewrites it."""

import os
from collections import defaultdict

import numpy as np
import onnx

import pippin
from cli import ROOT
from onnx_nodes import NAMES, case
from pippin.backend import supports_op
from tflite_cases import CASES

FORMATS = {
    "mlpackage": ["ios15", "ios16", "ios17", "ios18"],
    "mlmodel": ["ios11.2", "ios12", "ios13", "ios14"],
    "aimodel": ["ios27"],
    "onnx": [None],
    "caffe2": [None],
}
HEAD = """# Operators

This page is generated: `UPDATE_DOCS=1 make test` rewrites it, and the tests fail if it is stale.

Each op's test models (ONNX's node tests, and Pippin's own for TFLite) are put to each target, with
shape-like inputs made constant. A cell gives the oldest target that takes as many of them as the
newest does, and the count where that is not all. Most of the others have an input or output that
the format cannot pass. `pippin inspect MODEL --target T` has the verdict for a real model.
"""
COLUMNS = "| Op | .mlpackage | .mlmodel | .aimodel | .onnx | .caffe2 |\n|---|---|---|---|---|---|"


def converts(path, options, output, target):
    exact = {"precision": "fp32", "target": target} if target else {}
    try:
        pippin.convert(path, output, reexport=True, **exact, **options)
    except pippin.Error:
        return False
    return True


def cell(models, folder, extension):
    """Whatever a target takes, the later ones take too."""
    left, oldest = list(models), None
    for target in FORMATS[extension]:
        count = len(left)
        left = [model for model in left if not converts(*model, folder / f"m.{extension}", target)]
        oldest = (target or "yes") if len(left) < count else oldest
    if not oldest:
        return "no"
    return f"{oldest} ({len(models) - len(left)} of {len(models)})" if left else oldest


def table(models_by_op, folder):
    rows = (
        f"| {op} | {' | '.join(cell(models, folder, extension) for extension in FORMATS)} |"
        for op, models in sorted(models_by_op.items())
    )
    return "\n".join([COLUMNS, *rows])


def onnx_models():
    found = defaultdict(list)
    for name in NAMES:
        path, model, inputs, _ = case(name)
        if len(model.graph.node) != 1 or name.endswith("_expanded"):
            continue
        arrays = {key: x for key, x in inputs.items() if isinstance(x, np.ndarray)}
        usual = {key: x for key, x in list(arrays.items())[1:] if x.dtype.isbuiltin != 2}
        is_learned = any(word in name for word in ("conv", "gru", "lstm", "rnn", "norm", "quant"))
        bind = {k: x for k, x in usual.items() if x.dtype == np.int64 or x.ndim < 2 or is_learned}
        bind = {key: x for key, x in bind.items() if x.dtype != object}
        shapes = {key: x.shape for key, x in arrays.items() if x.ndim and key not in bind}
        found[model.graph.node[0].op_type].append((path, {"bind": bind, "shapes": shapes}))
    return found


def tflite_models(folder):
    found = defaultdict(list)
    for name, graph in CASES.items():
        (folder / name).mkdir()
        path = graph.save(folder / name)
        ops = pippin.inspect(path).ops
        if len(ops) == 1:
            found[next(iter(ops))].append((path, {}))
    return found


def test_page_is_current(tmp_path):
    models = onnx_models()
    standard = {(s.name, s.domain) for s in onnx.defs.get_all_schemas() if "train" not in s.domain}
    untested = sorted(op for op, domain in standard if op not in models and supports_op(op, domain))
    unread = sorted(op for op, domain in standard if not supports_op(op, domain))
    page = f"""{HEAD}
## ONNX

{table(models, tmp_path)}

Also read: {", ".join(untested)}; and the retired and `com.microsoft` ops in [onnx.md](onnx.md).

Not read: {", ".join(unread)}.

## TFLite

{table(tflite_models(tmp_path), tmp_path)}

[tflite.md](tflite.md) lists every operator that is read.
"""
    if os.environ.get("UPDATE_DOCS"):
        (ROOT / "docs/operators.md").write_text(page)
    assert (ROOT / "docs/operators.md").read_text() == page
