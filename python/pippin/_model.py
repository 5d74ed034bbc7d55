import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pippin import _core
from pippin._arrays import from_array, to_array, to_arrays
from pippin._commands import convert, inspect
from pippin._exit import gate
from pippin._findings import Findings, read_findings
from pippin._options import PathLike, Source, make_request, open_source
from pippin._pictures import is_picture
from pippin._results import Conversion, Inspection, OptionalType, Port, SequenceType, Type
from pippin._torch.sources import export_path, is_pytorch, options_for


def _is_sequence(kind: Type) -> bool:
    return isinstance(kind.element if isinstance(kind, OptionalType) else kind, SequenceType)


class Model:
    """A model that is ready to run. Threads may share one, and take turns. See `load`."""

    def __init__(
        self,
        source: Source,
        outputs: Sequence[str],
        signature: str | None,
        engine: str | None,
        carry: Mapping[str, str] | None = None,
    ) -> None:
        self._source = open_source(source, is_kept=True)
        self._selection: dict[str, Any] = {
            "outputs": outputs,
            "signature": signature,
            "carry": carry,
        }
        self._described: dict[str | None, Inspection] = {}
        self.inputs: list[Port] = self.inputs_of(None)
        self.outputs: list[Port] = self._describe(None).outputs
        self._runner = _core.Runner(
            self._source, make_request({**self._selection, "engine": engine})
        )

    def _describe(self, signature: str | None) -> Inspection:
        if signature not in self._described:
            chosen: dict[str, Any] = {"signature": signature} if signature else {}
            self._described[signature] = inspect(self._source, **self._selection | chosen)
        return self._described[signature]

    def inputs_of(self, signature: str | None) -> list[Port]:
        """The inputs of another of the model's functions."""
        return self._describe(signature).inputs

    def predict(self, inputs: Mapping[str, Any], *, signature: str | None = None) -> dict[str, Any]:
        """Takes arrays or Pillow images, under the model's names or its source's.

        A sequence is a list of arrays, and an empty optional is None. `signature` runs another of
        the model's functions. State lasts from one call to the next, and functions share it.
        """
        described = self._describe(signature)
        sequences = frozenset(port.name for port in described.inputs if _is_sequence(port.type))
        with gate.native_call():
            given = to_arrays(inputs, sequences)
            arrays = {a.name: from_array(a) for a in self._runner.predict(given, signature or "")}
        results: dict[str, Any] = {}
        for port in described.outputs:
            if port.name in arrays or not _is_sequence(port.type):
                results[port.name] = arrays.get(port.name)
                continue
            items = results[port.name] = []
            while f"{port.name}.{len(items)}" in arrays:
                items.append(arrays[f"{port.name}.{len(items)}"])
        return results

    @cached_property
    def _interface(self) -> _core.Interface:
        return _core.Interface(self._source, make_request(self._selection))

    def run(self, media: Any, *, save: PathLike | None = None) -> Findings:
        """Runs a picture or sound file, or a Pillow image, as `pippin run` does.

        `save` is a .png for a drawing of the result, or a .wav for the sound that the model gives.
        """
        saved = "" if save is None else os.fspath(save)
        with gate.native_call():
            if is_picture(media):
                run = self._interface.run_picture(self._runner, to_array("", media), saved)
            else:
                run = self._interface.run_file(self._runner, os.fspath(media), saved)
            return read_findings(*run)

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
    carry: Mapping[str, str] | None = None,
    trust_code: bool = False,
) -> Model:
    """Opens a model in any format that Pippin reads. `outputs` picks values in place of its own."""
    if isinstance(source, str | os.PathLike) and is_pytorch(source):
        export = export_path(os.fspath(source), {}, trust_code)
        source, carry = export.path, options_for("run", export, {"carry": carry})["carry"]
    return Model(source, outputs, signature, engine, carry)
