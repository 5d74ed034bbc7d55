"""A seeded sample of PyTorch's own op tests. A case may be refused, but none may be wrong."""

import os
import random
from collections import Counter

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

import pippin

CASES = int(os.environ.get("OP_DB_CASES", "300"))
LEAST_RIGHT = 0.95
# Their results are not a function of their inputs.
UNDEFINED = ("empty", "new_empty", "resize", "jiterator")


class Case(torch.nn.Module):
    def __init__(self, op, sample):
        super().__init__()
        leaves, layout = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
        self.example = tuple(x for x in leaves if torch.is_tensor(x))

        def call(tensors):
            given = iter(tensors)
            filled = [next(given) if torch.is_tensor(x) else x for x in leaves]
            first, args, kwargs = pytree.tree_unflatten(filled, layout)
            return op.op(first, *args, **kwargs)

        self.call = call

    def forward(self, *x):
        return self.call(x)


def is_exportable(case):
    if not case.example or any(x.layout != torch.strided or x.numel() == 0 for x in case.example):
        return False
    try:
        torch.export.export(case, tuple(x.clone() for x in case.example))
    except Exception:
        return False
    return True


def sampled_cases():
    """One case of each op, in a seeded order. Ops that draw random numbers are left out."""
    draws = random.Random(0)
    for op in draws.sample(op_db, len(op_db)):
        if torch.float32 not in op.supported_dtypes("cpu") or op.name.startswith(UNDEFINED):
            continue
        samples = list(op.sample_inputs("cpu", torch.float32))
        if not samples:
            continue
        case = Case(op, draws.choice(samples))
        code = getattr(op.op, "__code__", None)
        is_random = code is not None and "wrapper_set_seed" in code.co_names
        if not is_random and is_exportable(case):
            yield op.formatted_name, case


def outcome(case, out):
    try:
        done = pippin.convert(case, out, inputs=case.example, precision="fp32")
    except pippin.Error as error:
        return "refused", " ".join(str(error).split())
    tensors = {f"x_{i}": x.numpy() for i, x in enumerate(case.example)}
    got = pippin.load(out).predict({port.name: tensors[port.source_name] for port in done.inputs})
    results = case(*(x.clone() for x in case.example))
    wanted = [torch.as_tensor(x) for x in pytree.tree_leaves(results) if x is not None]
    for want, found in zip(wanted, got.values(), strict=True):
        want = torch.view_as_real(want.resolve_conj()) if want.is_complex() else want
        want = want.detach().double().numpy().ravel()
        tolerance = 1e-4 * np.abs(want[np.isfinite(want)]).max(initial=1)
        if want.size != found.size or not np.allclose(found.ravel(), want, 1e-3, tolerance, True):
            return "wrong", ""
    return "right", ""


def test_sample(out):
    counts = Counter()
    for name, case in sampled_cases():
        verdict, reason = outcome(case, out)
        counts[verdict] += 1
        if verdict != "right":
            print(f"{verdict} {name} (case {counts.total()}): {reason[:200]}", flush=True)
        if counts.total() == CASES:
            break
    print(dict(counts))
    assert counts["wrong"] == 0 and counts["right"] >= LEAST_RIGHT * CASES
