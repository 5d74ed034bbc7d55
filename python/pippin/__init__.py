"""Converts ONNX, TFLite, Core ML and Caffe2 models, and checks the result on any machine."""

import sys
from pathlib import Path

from pippin import _core, steps
from pippin._commands import VerificationError, convert, inspect, verify
from pippin._core import BadInputError, Error, UnsupportedError
from pippin._findings import Detection, Findings, Keypoint, Region, ScoredLabel
from pippin._generate import Chat, Conversation, generate
from pippin._model import Model, load
from pippin._options import Image
from pippin._results import (
    Conversion,
    Inspection,
    MapType,
    OptionalType,
    Port,
    SequenceType,
    TensorType,
    UnknownType,
    Verification,
)

__version__ = _core.version()

# Apple's runtimes run in a child process. It finds its modules where this one does, but takes
# nothing from the current folder unless Pippin itself lies there.
_HOST = f"""import os, sys
sys.path[:] = [p for p in {[*map(str, sys.path)]!a} if os.path.realpath(p) != os.getcwd()]
sys.path.append({str(Path(__file__).absolute().parents[1])!a})
import pippin._host
pippin._host.main()"""
_core.set_host_command([sys.executable, "-c", _HOST])

__all__ = [
    "BadInputError",
    "Chat",
    "Conversation",
    "Conversion",
    "Detection",
    "Error",
    "Findings",
    "Image",
    "Inspection",
    "Keypoint",
    "MapType",
    "Model",
    "OptionalType",
    "Port",
    "Region",
    "ScoredLabel",
    "SequenceType",
    "TensorType",
    "UnknownType",
    "UnsupportedError",
    "Verification",
    "VerificationError",
    "convert",
    "delegate_path",
    "generate",
    "inspect",
    "load",
    "steps",
    "verify",
]


def delegate_path() -> str:
    """The library to give to LiteRT's `load_delegate`."""
    return str(next(Path(_core.__file__).parent.glob("libpippin_delegate.*")))
