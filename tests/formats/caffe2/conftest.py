"""Real Caffe2, which needs an old Python of its own: `make test-caffe2` installs it."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from cli import ROOT

HERE = Path(__file__).parent


class Caffe2:
    def __init__(self, process):
        self.process = process

    def ask(self, action, **fields):
        print(
            json.dumps({"action": action, **fields}, default=str),
            file=self.process.stdin,
            flush=True,
        )
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def run(self, folder, feeds, check=False):
        """The outputs in order. With `check`, each argument must be in its operator's schema."""
        inputs, outputs = folder.with_name("fed.npz"), folder.with_name("fetched.npz")
        np.savez(inputs, **feeds)
        self.ask("run", folder=folder, inputs=inputs, outputs=outputs, check=check)
        with np.load(outputs) as archive:
            return list(archive.values())


@pytest.fixture(scope="session")
def caffe2():
    python = os.environ.get("CAFFE2_PYTHON", ROOT / ".venv-caffe2/bin/python")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([python, HERE / "worker.py"], text=True, **pipes) as process:
        yield Caffe2(process)
