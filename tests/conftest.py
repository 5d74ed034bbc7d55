"""Each test draws the same numbers, whichever tests ran before it in its process."""

import sys

import numpy as np
import pytest

from cli import ROOT

_STARTS = []


def pytest_collection_finish():
    for module in list(sys.modules.values()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(ROOT / "tests")):
            generators = (x for x in vars(module).values() if isinstance(x, np.random.Generator))
            _STARTS.extend((x, x.bit_generator.state) for x in generators)


def _rewind():
    for generator, start in _STARTS:
        generator.bit_generator.state = start


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """For the fixtures that several tests share."""
    _rewind()


@pytest.fixture(autouse=True)
def _same_draws():
    _rewind()
