"""convert, verify and inspect. Each keyword is the flag of that name."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any, TypeVar

from pippin import _core
from pippin._exit import gate
from pippin._keywords import ConvertKeywords, InspectKeywords, VerifyKeywords
from pippin._options import PathLike, Source, make_request, open_source
from pippin._results import Conversion, Inspection, Verification

if TYPE_CHECKING:
    from typing_extensions import Unpack

Progress = Callable[[str, float], object]
_Command = TypeVar("_Command", bound=Callable[..., Any])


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


@_showing(ConvertKeywords)
def convert(
    source: Source,
    output: PathLike,
    *,
    progress: Progress | None = None,
    **options: Unpack[ConvertKeywords],
) -> Conversion:
    """Writes `source` in the format that the extension of `output` tells.

    Raises BadInputError or UnsupportedError, which leave `output` as it was, or VerificationError.
    """
    request = make_request(options)
    with gate.native_call():
        text, facts = _core.convert(
            open_source(source), os.fspath(output), request, _listener(progress)
        )
    conversion = Conversion(json.loads(facts), text)
    if conversion.status != "agrees":
        raise VerificationError(conversion)
    return conversion


@_showing(VerifyKeywords)
def verify(
    source: Source,
    converted: Source,
    *,
    progress: Progress | None = None,
    **options: Unpack[VerifyKeywords],
) -> Verification:
    """Runs both models and compares them. The result's `status` has the verdict."""
    request = make_request(options)
    with gate.native_call():
        models = open_source(source), open_source(converted)
        text, facts = _core.verify(*models, request, _listener(progress))
    return Verification(json.loads(facts), text)


@_showing(InspectKeywords)
def inspect(model: Source, **options: Unpack[InspectKeywords]) -> Inspection:
    """Describes a model, and with `target` tells what would stop its conversion."""
    request = make_request(options)
    with gate.native_call():
        text, facts = _core.inspect(open_source(model), request, _listener(None))
    return Inspection(json.loads(facts), text)
