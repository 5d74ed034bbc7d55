from collections.abc import Callable

class Error(Exception): ...
class BadInputError(Error): ...
class UnsupportedError(Error): ...

class Array:
    name: str
    dtype: str
    shape: list[int]
    data: bytes
    strings: list[str]
    is_picture: bool

class Result:
    ok: bool
    text: str
    json: str

class Selection:
    shapes: dict[str, str]
    dims: dict[str, str]
    bind: dict[str, str]
    outputs: list[str]
    signature: str

class Images:
    names: list[str]
    color: dict[str, str]
    layout: dict[str, str]
    scale: dict[str, str]
    bias: dict[str, str]
    mean: dict[str, str]
    std: dict[str, str]

class Check:
    samples: list[list[Array]]
    min_snr: float | None
    engine: str
    report: str

class ConvertOptions:
    target: str
    precision: str
    weights: str
    selection: Selection
    rename: dict[str, str]
    state: int | None
    images: Images
    labels: str
    predicted_name: str
    detector: str
    regressor: bool
    custom_layers: bool
    axes: dict[str, str]
    pre: str
    post: str
    pipeline: str
    opset: int | None
    reexport: bool
    author: str
    license: str
    description: str
    model_version: str
    verify: bool
    check: Check

class VerifyOptions:
    check: Check
    bind: dict[str, str]
    signature: str

class InspectOptions:
    target: str
    precision: str
    selection: Selection
    values: bool
    ir: bool
    optimized: bool
    graph: str

class Model:
    def __init__(self, path: str, outputs: list[str], signature: str, engine: str, /) -> None: ...
    def predict(self, inputs: list[Array], /) -> list[Array]: ...
    def reset(self) -> None: ...

class NodeConverter:
    def convert_node(
        self, node: bytes, opset: int, known: list[Array], /
    ) -> tuple[list[bytes], list[bytes], list[str]]: ...

_Progress = Callable[[str, float], object] | None

def version() -> str: ...
def convert(
    source: str, output: str, options: ConvertOptions, progress: _Progress, /
) -> Result: ...
def verify(
    source: str, converted: str, options: VerifyOptions, progress: _Progress, /
) -> Result: ...
def inspect(model: str, options: InspectOptions, /) -> Result: ...
def supports_device(device: str, /) -> bool: ...
def supports_op(op: str, domain: str, /) -> bool: ...
