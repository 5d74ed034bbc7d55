"""convert, verify and inspect. Each keyword is the flag of that name."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pippin import _core
from pippin._arrays import from_array, to_arrays
from pippin._exit import gate
from pippin._keywords import ConvertKeywords, InspectKeywords, VerifyKeywords
from pippin._options import PathLike, Source, make_request, open_source
from pippin._results import Conversion, Inspection, Verification
from pippin._torch.engine import Engine
from pippin._torch.export import Export
from pippin._torch.sources import exported, is_pytorch, options_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

Progress = Callable[[str, float], object]
_Command = TypeVar("_Command", bound=Callable[..., Any])


class _Module(Protocol):
    """A torch.nn.Module or an ExportedProgram."""

    def named_buffers(self) -> Any: ...


class VerificationError(_core.Error):
    """The model was written, but it differs from its source, or the inputs could not tell."""

    def __init__(self, conversion: Conversion) -> None:
        super().__init__(conversion.text)
        self.conversion = conversion

    def __reduce__(self) -> tuple[type[VerificationError], tuple[Conversion]]:
        return type(self), (self.conversion,)


def _showing(keywords: type) -> Callable[[_Command], _Command]:
    """Spells a command's keywords out, for `help` and for notebooks."""

    def spell_out(command: _Command) -> _Command:
        own = signature(command)
        named = [p for p in own.parameters.values() if p.kind is not Parameter.VAR_KEYWORD]
        named += [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in keywords.__annotations__.items()
        ]
        command.__dict__["__signature__"] = own.replace(parameters=named)
        return command

    return spell_out


def _listener(progress: Progress | None) -> Progress:
    def listen(stage: str, done: float) -> None:
        if gate.is_closed():
            raise SystemExit
        if progress:
            progress(stage, done)

    return listen


def _refer_to(engine: Engine, request: _core.Request) -> None:
    def predict(function: str, inputs: list[_core.Array]) -> list[_core.Array]:
        return to_arrays(engine.predict(function, {x.name: from_array(x) for x in inputs}))

    request.set_original("PyTorch", predict, engine.locate_fault)


@contextmanager
def _opened(
    command: str, source: Any, options: Mapping[str, Any], trusts_code: bool, output: str = ""
) -> Iterator[tuple[Source, _core.Request, Export | None]]:
    """A source of PyTorch's gives way to its export."""
    if not is_pytorch(source):
        yield source, make_request(options), None
        return
    # A mistake in the other keywords should not have to wait for the export.
    for_export = ("dims", "inputs", "shapes")
    make_request({key: value for key, value in options.items() if key not in for_export})
    with exported(source, options, trusts_code) as export:
        try:
            request = make_request(options_for(command, export, options, output))
            if export.engine:
                _refer_to(export.engine, request)
            yield export.path, request, export
        except (_core.BadInputError, _core.UnsupportedError) as error:
            raise type(error)(export.with_lines(str(error))) from None


def _told(text: str, facts: str, export: Export | None) -> tuple[dict[str, Any], str]:
    fields = json.loads(facts)
    if export is None:
        return fields, text
    fields["notice_codes"][:0] = export.notices.keys()
    fields["notices"][:0] = export.notices.values()
    return fields, text if fields.get("status") == "agrees" else export.with_lines(text)


@_showing(ConvertKeywords)
def convert(
    source: Source | _Module,
    output: PathLike,
    *,
    progress: Progress | None = None,
    trust_code: bool = False,
    **options: Unpack[ConvertKeywords],
) -> Conversion:
    """Writes `source` in the format that the extension of `output` tells.

    Raises BadInputError or UnsupportedError, which leave `output` as it was, or VerificationError.
    """
    path = os.fspath(output)
    opened = _opened("convert", source, options, trust_code, path)
    with opened as (model, request, export), gate.native_call():
        text, facts = _core.convert(open_source(model), path, request, _listener(progress))
    conversion = Conversion(*_told(text, facts, export))
    if conversion.status != "agrees":
        raise VerificationError(conversion)
    return conversion


@_showing(VerifyKeywords)
def verify(
    source: Source | _Module,
    converted: Source,
    *,
    progress: Progress | None = None,
    trust_code: bool = False,
    **options: Unpack[VerifyKeywords],
) -> Verification:
    """Runs both models and compares them. The result's `status` has the verdict."""
    opened = _opened("verify", source, options, trust_code)
    with opened as (model, request, export), gate.native_call():
        models = open_source(model), open_source(converted)
        text, facts = _core.verify(*models, request, _listener(progress))
    return Verification(*_told(text, facts, export))


@_showing(InspectKeywords)
def inspect(
    model: Source | _Module, *, trust_code: bool = False, **options: Unpack[InspectKeywords]
) -> Inspection:
    """Describes a model, and with `target` tells what would stop its conversion."""
    opened = _opened("inspect", model, options, trust_code)
    with opened as (source, request, export), gate.native_call():
        text, facts = _core.inspect(open_source(source), request, _listener(None))
    return Inspection(*_told(text, facts, export))
