from collections.abc import Mapping, Sequence
from typing import Any

from pippin import _core
from pippin._arrays import from_array, to_arrays
from pippin._commands import convert, inspect
from pippin._exit import gate
from pippin._options import PathLike, Source, make_request, open_source
from pippin._results import Conversion, OptionalType, Port, SequenceType, Type


def _is_sequence(kind: Type) -> bool:
    return isinstance(kind.element if isinstance(kind, OptionalType) else kind, SequenceType)


class Model:
    """A model that is ready to run. Threads may share one, and take turns. See `load`."""

    def __init__(
        self, source: Source, outputs: Sequence[str], signature: str | None, engine: str | None
    ) -> None:
        self._source = open_source(source, is_kept=True)
        self._selection: dict[str, Any] = {"outputs": outputs, "signature": signature}
        described = inspect(self._source, **self._selection)
        self.inputs: list[Port] = described.inputs
        self.outputs: list[Port] = described.outputs
        self._runner = _core.Runner(
            self._source, make_request({**self._selection, "engine": engine})
        )

    def predict(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Takes arrays or Pillow images, under the model's names or its source's.

        A sequence is a list of arrays, and an empty optional is None. State lasts from one call to
        the next.
        """
        sequences = frozenset(port.name for port in self.inputs if _is_sequence(port.type))
        with gate.native_call():
            arrays = {
                a.name: from_array(a) for a in self._runner.predict(to_arrays(inputs, sequences))
            }
        results: dict[str, Any] = {}
        for port in self.outputs:
            if port.name in arrays or not _is_sequence(port.type):
                results[port.name] = arrays.get(port.name)
                continue
            items = results[port.name] = []
            while f"{port.name}.{len(items)}" in arrays:
                items.append(arrays[f"{port.name}.{len(items)}"])
        return results

    def reset(self) -> None:
        """Sets the state back to zeros."""
        with gate.native_call():
            self._runner.reset()

    def save(self, path: PathLike, **options: Any) -> Conversion:
        """Converts the model, with the options of `convert`."""
        return convert(self._source, path, **{**self._selection, **options})


def load(
    source: Source,
    *,
    outputs: Sequence[str] = (),
    signature: str | None = None,
    engine: str | None = None,
) -> Model:
    """Opens a model in any format that Pippin reads. `outputs` picks values in place of its own."""
    return Model(source, outputs, signature, engine)
