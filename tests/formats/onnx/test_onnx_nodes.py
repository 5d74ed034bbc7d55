"""ONNX's node tests through each output format: each gives ONNX's outputs, or is listed.

The files in outcomes/ name every test that is refused, that converts only once its later inputs
are constants, whose integers are too large, or that Apple's arithmetic has no value for. A reason
follows each. UPDATE_OUTCOMES=1 rewrites them.
"""

import os
import re
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from ml_dtypes import finfo

import pippin
from apple import evaluate, load_program, op_types
from cli import assert_close
from core_ai import HAS_CORE_AI, is_lost_operand, run_by_apple
from onnx_nodes import NAMES, NOT_COMPARED, NOT_RUN, case, reason

NOT_FED = {
    "empty_optional_input": "a converted model's inputs are no longer optional",
    "e8m0|E8M0": "an input of this type is not read",
}
TARGETS = {
    "mlpackage": ("ios15", "ios16", "ios17", "ios18"),
    "mlmodel": ("ios13", "ios14"),
    "aimodel": ("ios27",),
    "onnx": (),
    "caffe2": (),
}
# Ops for which coremltools' own arithmetic departs from its documentation.
MISCOMPUTED_BY_APPLE = {"scatter", "scatter_nd", "scatter_along_axis"}


REASONS = {
    "integers-too-large": "its inputs do not fit the format's integers",
    "no-value-by-apple": "Apple's tools cannot compute one of its ops here",
}


def cause_of(error):
    """The message's last line, without the node's name or any path."""
    return re.sub(r"^.*?': |\S*/\S*: ", "", str(error).strip().splitlines()[-1].strip())[:140]


def convert(name, output, precision="fp32"):
    """Gives the inputs that are left, and why: where axes and the like must be constant, all but
    one are."""
    path, _, inputs, _ = case(name)
    targets = TARGETS[output.suffix[1:]]
    options = {"reexport": True} if output.suffix == ".onnx" else {}
    if targets:
        options = {
            "precision": precision,
            "target": targets[zlib.crc32(name.encode()) % len(targets)],
        }
    arrays = {key: x for key, x in inputs.items() if isinstance(x, np.ndarray)}
    shapes = {key: x.shape for key, x in arrays.items() if x.ndim}
    try:
        pippin.convert(path, output, shapes=shapes, **options)
        return inputs, ""
    except pippin.UnsupportedError as error:
        if len(arrays) < 2:
            raise
        cause = cause_of(error)
    bind = {key: x for key, x in list(arrays.items())[1:] if x.dtype.isbuiltin != 2}
    shapes = {key: shape for key, shape in shapes.items() if key not in bind}
    pippin.convert(path, output, shapes=shapes, bind=bind, **options)
    return {key: x for key, x in inputs.items() if key not in bind}, cause


def assert_all_close(results, expected, keeps_shapes=True):
    for got, want in zip(results, expected, strict=True):
        if isinstance(want, list):
            assert_all_close(got, want)
        elif want is None:
            assert got is None
        else:
            is_half = want.dtype.itemsize == 2 and want.dtype.kind not in "iub"
            got, want = (got, want) if keeps_shapes else (np.squeeze(got), np.squeeze(want))
            assert_close(got, want, *((1e-2, float(finfo(want.dtype).eps) / 4) if is_half else ()))


def values_by_apple(package, feeds):
    """None where coremltools cannot compute an op."""
    function = load_program(package).functions["main"]
    if MISCOMPUTED_BY_APPLE & set(op_types(package)):
        return None
    arrays = [x for x in feeds.values() if np.size(x)]
    try:
        results = evaluate(package, dict(zip(function.inputs, arrays, strict=True)))
    except (NotImplementedError, ValueError, TypeError, AttributeError, IndexError):
        return None
    return None if any(x is None for x in results) else results


def replay(name, output):
    """What there is to note of a test that gives no wrong value, each with its reason."""
    _, _, inputs, expected = case(name)
    try:
        feeds, cause = convert(name, output)
    except pippin.VerificationError:
        raise
    except pippin.Error as error:
        return {"refused": cause_of(error)}
    notes = {"bound": cause} if len(feeds) < len(inputs) else {}

    def noting(note):
        return notes | {note: REASONS[note]}

    if output.suffix == ".onnx":
        onnx.checker.check_model(output, full_check=True)
    else:
        expected = [x for one in expected for x in (one if isinstance(one, list) else [one])]
    try:
        results = pippin.load(output).predict(feeds).values()
    except pippin.BadInputError as error:
        if not re.search("do not fit in it|cannot hold exactly", str(error)):
            raise
        return noting("integers-too-large")
    assert_all_close(results, expected, keeps_shapes=output.suffix != ".mlmodel")
    if output.suffix == ".aimodel":
        try:
            assert_all_close(run_by_apple(output, feeds), expected)
        except RuntimeError as error:
            if not is_lost_operand(error):
                raise
            return noting("no-value-by-apple")
    if output.suffix != ".mlpackage":
        return notes
    if (results := values_by_apple(output, feeds)) is None:
        return noting("no-value-by-apple")
    assert_all_close(results, expected)
    return notes


def outcomes_in(lines):
    return {line.split(":")[0] for line in lines}


@pytest.mark.parametrize("extension", TARGETS)
def test_corpus(extension, tmp_path):
    if extension == "aimodel" and not HAS_CORE_AI:
        pytest.skip("coreai-core is not installed")
    lines, faults = [], {}
    for name in NAMES:
        if reason(NOT_RUN | NOT_COMPARED | NOT_FED, name):
            continue
        try:
            if notes := replay(name, tmp_path / f"model.{extension}"):
                outcome = " ".join([name.removeprefix("test_"), *notes])
                lines.append(f"{outcome}: {'; '.join(notes.values())}")
        except Exception as error:
            faults[name] = " ".join(repr(error).split())[:300]
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
    listed = Path(__file__).parent / "outcomes" / f"{extension}.txt"
    if os.environ.get("UPDATE_OUTCOMES"):
        listed.parent.mkdir(exist_ok=True)
        listed.write_text("".join(f"{line}\n" for line in lines))
    assert outcomes_in(lines) == outcomes_in(listed.read_text().splitlines())


def test_corpus_at_the_default_precision(tmp_path):
    listed = (Path(__file__).parent / "outcomes/mlpackage.txt").read_text().splitlines()
    left_out = {line.split()[0] for line in outcomes_in(listed) if re.search("refused|large", line)}
    output, faults = tmp_path / "model.mlpackage", {}
    for name in NAMES:
        if reason(NOT_RUN | NOT_COMPARED | NOT_FED, name) or name[len("test_") :] in left_out:
            continue
        expected = [x for one in case(name)[3] for x in (one if isinstance(one, list) else [one])]
        try:
            feeds, _ = convert(name, output, precision="auto")
            for got, want in zip(
                pippin.load(output).predict(feeds).values(), expected, strict=True
            ):
                assert_close(got, want, rtol=2e-2, atol=1e-2)
        except Exception as error:
            faults[name] = " ".join(repr(error).split())[:300]
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
