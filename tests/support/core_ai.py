"""Apple's own judgement of an .aimodel: its runtime and its tools, from the coreai-core package."""

import hashlib
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

import language_runtime
from pippin._runtimes import Call, CoreAi

HAS_CORE_AI = find_spec("coreai") is not None
needs_core_ai = pytest.mark.skipif(not HAS_CORE_AI, reason="coreai-core is not installed")


@cache
def _worker():
    """One process serves many models, until one of them aborts it."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _in_worker(function, *arguments):
    try:
        return _worker().submit(function, *arguments).result()
    except BrokenProcessPool:
        _worker.cache_clear()
        raise


def _program(path):
    from coreai.authoring import AIModelAsset

    return AIModelAsset.load(path).program


def _saved_again(path):
    with tempfile.TemporaryDirectory() as scratch:
        _program(path).save_asset(Path(scratch, "again.aimodel"))
        return Path(scratch, "again.aimodel/main.mlirb").read_bytes()


def _text(path):
    return str(_program(path))


def _run(path, feeds):
    runtime = CoreAi(path)
    try:
        return runtime.predict(Call(feeds, runtime.function("main").desc.output_names))
    finally:
        runtime.close()


def assert_canonical(path):
    """Apple's runtime ignores the hash and the bodies of ops. Its tools write both anew."""
    program = (path / "main.mlirb").read_bytes()
    assert (path / "main.hash").read_bytes() == hashlib.sha256(program).digest()
    assert _in_worker(_saved_again, path) == program, "Apple's tools save other bytes"


def text_by_apple(path):
    return _in_worker(_text, path)


def logits_by_language_runtime(bundle, batches):
    return _in_worker(language_runtime.logits_of, bundle, batches)


def is_lost_operand(error):
    """The runtime's own fault: it loses a value among several sizes that depend on the data."""
    return re.search("Expected operands to be tensors|Expected an NDArray input", str(error))


def run_by_apple(path, feeds):
    """The outputs in order, of a file that is also checked to be as Apple's tools would save it."""
    assert_canonical(path)
    return _in_worker(_run, path, dict(feeds))
