"""NumPy arrays, pictures and lists of arrays, to and from the library's."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pippin import _core
from pippin._pictures import is_picture, rgb_pixels


@cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "fiu":
        return f"{dtype.kind}{8 * dtype.itemsize}"
    return "bool" if dtype.kind == "b" else "string"


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(bool if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")


def to_array(name: str, value: Any) -> _core.Array:
    array = _core.Array()
    array.name = name
    if is_picture(value):
        array.is_picture = True
        value = rgb_pixels(name, value)
    data = np.asarray(value)
    array.shape = list(data.shape)
    if data.dtype.kind in "USO":
        if not all(isinstance(text, str | bytes) for text in data.flat):
            raise _core.BadInputError(f"input '{name}' holds objects that are not strings")
        array.dtype = "string"
        array.strings = [t.decode() if isinstance(t, bytes) else str(t) for t in data.flat]
        return array
    if data.dtype.kind == "c":
        raise _core.UnsupportedError(f"input '{name}' is complex")
    if data.dtype.kind not in "fiub" or data.dtype.isbuiltin == 2:
        data = data.astype(np.float32)  # Such as bfloat16 and int4, all of whose values it holds.
    array.dtype = dtype_name(data.dtype)
    array.data = data.astype(data.dtype.newbyteorder("="), copy=False).tobytes()
    return array


def _flattened(name: str, value: Any, is_sequence: bool) -> Iterator[_core.Array]:
    if value is None:
        return
    if is_sequence:
        yield from (to_array(f"{name}.{i}", item) for i, item in enumerate(value))
    else:
        yield to_array(name, value)


def to_arrays(
    inputs: Mapping[str, Any], sequences: frozenset[str] = frozenset()
) -> list[_core.Array]:
    """None is an empty optional. The inputs named in `sequences` are lists of arrays."""
    return [
        array
        for name, value in inputs.items()
        for array in _flattened(name, value, name in sequences)
    ]


def from_array(array: _core.Array) -> NDArray[Any]:
    if array.dtype == "string":
        return np.array(array.strings, dtype=str).reshape(array.shape)
    return np.frombuffer(array.data, numpy_dtype(array.dtype)).reshape(array.shape)
