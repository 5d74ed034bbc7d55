"""The child process in which a tokenizer, PyTorch or one of Apple's runtimes runs.

src/engines/host.h is the other end.

Its arguments are the engine, the model and a folder. A byte on standard input, which is a socket,
says that the folder's arrays.npz holds a call. A byte in return says that it holds the results.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from pippin._core import UnsupportedError
from pippin._runtimes import TIMES_VARIABLE, Call, Runtime, Unavailable, open_runtime
from pippin._tokenizer import Tokenizer
from pippin._torch.serving import serve

_BAD_INPUT, _UNSUPPORTED = 2, 3


def _read_call(path: Path) -> Call:
    with np.load(path) as arrays:
        inputs, outputs = arrays["inputs"].tolist(), arrays["outputs"].tolist()
        return Call(
            inputs={name: arrays[str(index)] for index, (name, _) in enumerate(inputs)},
            outputs=[name for name, _ in outputs],
            function=arrays["function"].item(),
            roles=dict(inputs + outputs),
            labels=arrays["labels"].tolist() if "labels" in arrays else [],
        )


@contextmanager
def _timed(stage: str, function: str = "") -> Iterator[None]:
    start = time.perf_counter()
    yield
    entry = {"stage": stage, "function": function, "seconds": time.perf_counter() - start}
    if log := os.environ.get(TIMES_VARIABLE):
        with open(log, "a") as file:
            print(json.dumps(entry), file=file)


def _serve(runtime: Runtime, path: Path) -> None:
    while os.read(0, 1):
        call = _read_call(path)
        with _timed("load", call.function):
            runtime.function(call.function)
        with _timed("run", call.function):
            results = runtime.predict(call)
        np.savez(path, *results)
        os.write(0, b"\n")


def _serve_text(tokenizer: Tokenizer, path: Path) -> None:
    """A call is one array, whose name says what to do with it. Text is bytes in UTF-8."""
    while os.read(0, 1):
        with np.load(path) as arrays:
            [(call, given)] = arrays.items()
        if call in ("decode", "decode_start"):
            text = tokenizer.decode(given.tolist(), is_whole=call == "decode")
            np.savez(path, np.frombuffer(text.encode(), np.uint8))
        elif call == "prompt":
            message = {"role": "user", "content": given.tobytes().decode()}
            np.savez(path, np.array(tokenizer.encode_chat([message]), np.int64))
        else:
            np.savez(path, np.array(tokenizer.encode(given.tobytes().decode()), np.int64))
        os.write(0, b"\n")


def _serve_pytorch(path: Path) -> None:
    while os.read(0, 1):
        with np.load(path) as arrays:
            results: dict[str, Any] = serve(dict(arrays))
        np.savez(path, **results)
        os.write(0, b"\n")


def _end(error: Exception, status: int) -> NoReturn:
    """At once, so that this stays the last line of the log."""
    print("\n" + (" ".join(str(error).split()) or repr(error)), file=sys.stderr, flush=True)
    os._exit(status)


def main() -> None:
    engine, model, folder = sys.argv[1:]
    try:
        if engine == "tokenizer":
            return _serve_text(Tokenizer(model), Path(folder, "arrays.npz"))
        if engine == "pytorch":
            return _serve_pytorch(Path(folder, "arrays.npz"))
        with _timed("open"):
            runtime = open_runtime(engine, model, folder)
        _serve(runtime, Path(folder, "arrays.npz"))
    except (Unavailable, UnsupportedError) as error:
        _end(error, _UNSUPPORTED)
    except Exception as error:
        _end(error, _BAD_INPUT)


if __name__ == "__main__":
    main()
