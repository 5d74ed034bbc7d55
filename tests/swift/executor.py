"""Answers the stand-in for Core ML with Pippin's executor. CoreML/Executor.swift is the other end.

It knows a model only as Core ML would. coremltools reads the description, and the executor gets a
copy without the manifest, so that it neither pads a chunk nor joins a model's parts.
"""

import base64
import json
import os
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
from coremltools.proto import FeatureTypes_pb2, Model_pb2

import pippin

SPECIFICATION = "Data/com.apple.CoreML/model.mlmodel"
Json = dict[str, Any]


def _specification(package: str | Path) -> Any:
    return Model_pb2.Model.FromString(Path(package, SPECIFICATION).read_bytes())


def _feature(port: Any) -> Json:
    if not port.type.HasField("multiArrayType"):
        return {}
    array = port.type.multiArrayType
    name = FeatureTypes_pb2.ArrayFeatureType.ArrayDataType.Name(array.dataType)
    return {"multiArrayConstraint": {"dataType": name.lower(), "sizes": list(array.shape)}}


def _decoded(array: Json) -> np.ndarray:
    doubles = np.frombuffer(base64.b64decode(array["doubles"]), np.float64)
    return doubles.astype(array["dataType"]).reshape(array["sizes"])


def _encoded(array: np.ndarray, data_type: str) -> Json:
    doubles = base64.b64encode(array.astype(np.float64).tobytes()).decode()
    return {"dataType": data_type, "sizes": array.shape, "doubles": doubles}


class Executor:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # A loaded model has one state, so there is one for each file and state.
        self._loaded: dict[tuple[str, str | None], pippin.Model] = {}

    def _copy(self, package: str, name: str) -> Path:
        place = Path(tempfile.mkdtemp(dir=self._folder), name)
        return shutil.copytree(package, place, copy_function=os.link)

    def _load(self, path: str) -> pippin.Model:
        bare, specification = self._copy(path, "bare.mlpackage"), _specification(path)
        specification.description.metadata.Clear()
        (bare / SPECIFICATION).unlink()
        (bare / SPECIFICATION).write_bytes(specification.SerializeToString())
        return pippin.load(bare)

    def compile(self, path: str) -> str:
        if not path.endswith(".mlpackage"):
            raise ValueError(f"{path} is no package")
        return str(self._copy(path, Path(path).stem + ".mlmodelc"))

    def describe(self, path: str, function: str | None = None) -> Json:
        if not path.endswith(".mlmodelc"):
            raise ValueError(f"{path} is not compiled")
        whole = ports = _specification(path).description
        if name := function or whole.defaultFunctionName:
            ports = {own.name: own for own in whole.functions}[name]
        return {
            "inputDescriptionsByName": {port.name: _feature(port) for port in ports.input},
            "outputDescriptionsByName": {port.name: _feature(port) for port in ports.output},
            "stateDescriptionsByName": {port.name: _feature(port) for port in ports.state},
            "userDefined": dict(whole.metadata.userDefined),
        }

    def predict(
        self, path: str, inputs: Json, function: str | None = None, state: str | None = None
    ) -> Json:
        described = self.describe(path, function)
        if bool(described["stateDescriptionsByName"]) != (state is not None):
            raise ValueError("a function takes a state if, and only if, it declares one")
        if state and any(held == state and other != path for other, held in self._loaded):
            raise ValueError("the state is another model's")
        ports = described["inputDescriptionsByName"] | described["outputDescriptionsByName"]
        types = {name: port["multiArrayConstraint"]["dataType"] for name, port in ports.items()}
        for name, array in inputs.items():
            if array["dataType"] != types[name]:
                raise ValueError(f"'{name}' is {types[name]}, not {array['dataType']}")

        if (path, state) not in self._loaded:
            self._loaded[path, state] = self._load(path)
        arrays = {name: _decoded(array) for name, array in inputs.items()}
        outputs = self._loaded[path, state].predict(arrays, signature=function)
        return {name: _encoded(array, types[name]) for name, array in outputs.items()}

    def release(self, state: str) -> bool:
        self._loaded = {key: model for key, model in self._loaded.items() if key[1] != state}
        return True


def _answer_forever(folder: Path) -> None:
    executor = Executor(folder)
    while True:
        text = (folder / "requests").read_bytes()
        try:
            request = json.loads(text)
            reply = {"result": getattr(executor, request.pop("call"))(**request)}
        except Exception as error:  # The test that asked fails with it.
            reply = {"error": repr(error)}
        (folder / "replies").write_text(json.dumps(reply))


def serve(folder: Path) -> None:
    """Through two named pipes in the folder, until this process ends."""
    for name in ("requests", "replies"):
        os.mkfifo(folder / name)
    threading.Thread(target=_answer_forever, args=[folder], daemon=True).start()
