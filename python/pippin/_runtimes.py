"""Apple's runtimes behind one interface. Either can abort its process, so `_host` holds them."""

import asyncio
import importlib
import json
import os
import shutil
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

COMPUTE_UNITS = {"coreml-cpu": "CPU_ONLY", "coreml-gpu": "CPU_AND_GPU", "coreml-ane": "CPU_AND_NE"}
CORE_AI_UNITS = {"coreai-cpu": "cpu", "coreai-gpu": "gpu", "coreai-ane": "neural_engine"}
# Names a file to which the host adds a line of JSON for each load and each run.
TIMES_VARIABLE = "PIPPIN_HOST_TIMES"
# Core ML lets go of a prediction's inputs about a second later, on a thread that lacks the GIL.
# Python can crash if that was their last owner.
_SECONDS_TO_KEEP_INPUTS = 10
_CAPACITY_KEY = "com.pippin.max_positions"


class Unavailable(Exception):
    """This system lacks the runtime, or a part of it."""


@dataclass(frozen=True)
class Call:
    inputs: Mapping[str, Array]
    outputs: Sequence[str]
    function: str = ""
    roles: Mapping[str, str] = field(default_factory=dict)
    """By port, such as "array" or "bgr_image". An image is [1, channels, height, width]."""
    labels: Sequence[str | int] = ()

    def picture(self, name: str) -> Any:
        from PIL import Image

        planes = self.inputs[name][0]
        if len(planes) == 1:
            return Image.fromarray(planes[0] if planes.dtype == np.uint8 else np.float32(planes[0]))
        rgb = planes[::-1] if self.roles[name] == "bgr_image" else planes
        return Image.fromarray(np.ascontiguousarray(rgb.transpose(1, 2, 0)))

    def planes(self, name: str, picture: Any) -> Array:
        if self.roles[name] == "gray_image":
            return np.asarray(picture)[None, None]
        rgb = np.asarray(picture.convert("RGB")).transpose(2, 0, 1)
        return (rgb[::-1] if self.roles[name] == "bgr_image" else rgb)[None]


class Runtime(Protocol):
    def function(self, name: str) -> Any:
        """Loads it, unless that has been done. An empty name stands for the default."""

    def predict(self, call: Call) -> list[Array]:
        """State starts as zeros, and lasts from one call to the next."""


def _imported(module: str, packages: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Unavailable(f"{error}; install it with: pip install {packages}") from None


def coremltools_on_mac() -> Any:
    if sys.platform != "darwin":
        raise Unavailable("Core ML needs a Mac")
    return _imported("coremltools", "coremltools pillow")


def private_copy(model: str | Path, folder: str | Path) -> str:
    """coremltools writes the manifest of any package that it opens."""
    if not Path(model).is_dir():
        return str(model)
    return str(shutil.copytree(model, Path(folder, "model.mlpackage"), dirs_exist_ok=True))


def _dtype(descriptor: Any) -> str:
    """The runtime's name for it, as NumPy has it once the runtime has brought in ml_dtypes."""
    return str(descriptor.dtype).replace("float8e", "float8_e")


def _specialization(runtime: Any, unit: str) -> Any:
    options = runtime.SpecializationOptions
    if not options.is_supported():
        raise Unavailable("choosing Core AI's compute unit needs macOS 27")
    if unit == "cpu":
        return options.cpu_only()
    return options.from_preferred_compute_unit_kind(getattr(runtime.ComputeUnitKind, unit)())


def _asset_in(folder: Path) -> tuple[Path, dict[str, Any]]:
    """The .aimodel that a folder is or, as a language model's bundle, holds; and its metadata."""
    metadata = json.loads((folder / "metadata.json").read_bytes())
    if (folder / "main.mlirb").exists():
        return folder, metadata
    asset = folder / metadata["assets"]["main"]
    return asset, json.loads((asset / "metadata.json").read_bytes())


def _with_positions(call: Call, tokens: str, positions: str) -> Call:
    """Apple's language runtime gives the positions of all the tokens so far."""
    total = call.inputs["past_length"].item() + call.inputs[tokens].shape[1]
    return replace(call, inputs={**call.inputs, positions: np.arange(total)[None]})


class CoreAi:
    def __init__(self, path: str | Path, unit: str | None = None) -> None:
        if unit and sys.platform == "darwin":
            os.environ["USE_OS_COREAI"] = "1"  # The package's own runtime has only the CPU.
        self._runtime = _imported("coreai.runtime", "coreai-core")
        options = _specialization(self._runtime, unit) if unit else None
        folder, metadata = _asset_in(Path(path))
        # Only a model for Apple's language runtime has one.
        self._capacity = int(metadata.get("creatorDefinedMetadata", {}).get(_CAPACITY_KEY, 0))
        asset = _imported("coreai.authoring", "coreai-core").AIModelAsset.load(folder)
        self._loop = asyncio.new_event_loop()
        self._opened = AsyncExitStack()
        self._model = self._loop.run_until_complete(
            self._opened.enter_async_context(asset.executable(options))
        )
        self._functions: dict[str, Any] = {}
        self._state: dict[str, Any] = {}

    def close(self) -> None:
        self._loop.run_until_complete(self._opened.aclose())
        self._loop.close()

    def _feed(self, call: Call, name: str, descriptor: Any) -> Any:
        if hasattr(descriptor, "dtype"):
            return self._runtime.NDArray(np.array(call.inputs[name], _dtype(descriptor), order="C"))
        if not self._runtime.HAS_IMAGE_SUPPORT:
            raise Unavailable("Apple's runtime takes no images on this system")
        return call.picture(name)

    def function(self, name: str) -> Any:
        if name not in self._functions:
            self._functions[name] = self._model.load_function(name or "main")
        return self._functions[name]

    def predict(self, call: Call) -> list[Array]:
        function = self.function(call.function)
        ports = function.desc
        for key in ports.state_names:
            if key not in self._state:
                held = ports.state_descriptor(key)
                shape = [
                    self._capacity if size < 0 < self._capacity else size for size in held.shape
                ]
                self._state[key] = self._runtime.NDArray(np.zeros(shape, _dtype(held)))
        if self._capacity:
            call = _with_positions(call, *ports.input_names)
        state = {key: self._state[key] for key in ports.state_names}
        inputs = {k: self._feed(call, k, ports.input_descriptor(k)) for k in ports.input_names}
        results = self._loop.run_until_complete(function(inputs, state))
        # Copies, as a result may point into the model. fp32 holds the types that NumPy lacks.
        arrays = (results[key].numpy() for key in call.outputs)
        return [np.array(x, x.dtype if x.dtype.isbuiltin == 1 else np.float32) for x in arrays]


class CoreMl:
    def __init__(self, path: str | Path, units: str) -> None:
        self._tools = coremltools_on_mac()
        self._path = str(path)
        self._units = self._tools.ComputeUnit[units]
        self._functions: dict[str, Any] = {}
        self._state: Any = None
        self._recent_feeds: deque[tuple[float, dict[str, Any]]] = deque()

    @staticmethod
    def _feed(call: Call, name: str, kind: str) -> Any:
        array = call.inputs[name]
        if kind == "imageType":
            return call.picture(name)
        return array if kind == "multiArrayType" else array.item()

    @staticmethod
    def _result(call: Call, name: str, value: Any) -> Array:
        if isinstance(value, Mapping):
            return np.array([[value[label] for label in call.labels]])
        if call.roles[name].endswith("_image"):
            return call.planes(name, value)
        return np.atleast_1d(value)

    def function(self, name: str) -> Any:
        if name not in self._functions:
            self._functions[name] = self._tools.models.MLModel(
                self._path, compute_units=self._units, function_name=name or None
            )
        return self._functions[name]

    def _keep_alive(self, feeds: dict[str, Any]) -> None:
        now = time.monotonic()
        self._recent_feeds.append((now, feeds))
        while now - self._recent_feeds[0][0] > _SECONDS_TO_KEEP_INPUTS:
            self._recent_feeds.popleft()

    def predict(self, call: Call) -> list[Array]:
        model = self.function(call.function)
        ports = model.get_spec().description
        ports = next((own for own in ports.functions if own.name == call.function), ports)
        kinds = {port.name: port.type.WhichOneof("Type") for port in ports.input}
        feeds = {name: self._feed(call, name, kinds[name]) for name in call.inputs}
        if ports.state and self._state is None:
            self._state = model.make_state()
        results = model.predict(feeds, state=self._state if ports.state else None)
        self._keep_alive(feeds)
        return [self._result(call, name, results[name]) for name in call.outputs]


def open_runtime(engine: str, path: str, scratch: str) -> Runtime:
    if engine.startswith("coreai"):
        return CoreAi(path, CORE_AI_UNITS.get(engine))
    return CoreMl(private_copy(path, scratch), COMPUTE_UNITS[engine])
