"""Exports a torch.nn.Module, and checks the export against it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from pippin._core import BadInputError, Error, UnsupportedError
from pippin._torch.attributes import keeps_tensors
from pippin._torch.calling import Caller, Stateless, carried_buffers, changed_buffers, private_copy
from pippin._torch.comparison import Comparison, agreement, cause_of_fault
from pippin._torch.engine import Engine, Functions
from pippin._torch.examples import read_examples, resized, varied
from pippin._torch.export import MODEL_FILE, Export
from pippin._torch.ports import Tensors, input_tensors
from pippin._torch.sizes import Sizes, as_keywords, plan_sizes
from pippin._torch.tracing import Trace, trace

_MOST_EXAMPLES = 8
_DRAWS = 2
_FRAMES = 8
_FRAMES_FOR_HIDDEN_STATE = 64


@contextmanager
def telling_lines(traced: Trace) -> Iterator[None]:
    """Adds to an error the line of each node that it names."""
    try:
        yield
    except Error as error:
        raise type(error)(Export("", lines=traced.lines).with_lines(str(error))) from None


def _fits(tensors: Tensors, sizes: Sizes) -> bool:
    def admits(axis: int | str, size: int) -> bool:
        return size == (sizes.spans[axis].nearest(size) if isinstance(axis, str) else axis)

    return all(
        len(sizes.axes[port]) == x.dim() and all(map(admits, sizes.axes[port], x.shape))
        for port, x in tensors.items()
    )


def _trials(examples: Sequence[Tensors], sizes: Sizes, traced: Trace, draws: int) -> list[Tensors]:
    generator = torch.Generator().manual_seed(0)
    probes = [resized(examples[0], shapes) for shapes in sizes.probes(traced.guarded_sizes)]
    trials = list(examples)
    trials += [varied(probes[0], generator) for _ in range(draws)]
    for probe in probes[1:]:
        trials.append(varied(probe, generator))
    return trials


def _compare(
    reference: torch.nn.Module, traced: Trace, trials: Sequence[Tensors], stateless: Stateless
) -> Comparison:
    """The trials are one stream, so that whatever a call leaves in the module shows."""
    comparison = Comparison(traced)
    state = stateless.zeros
    for trial in trials:
        generator = torch.get_rng_state()
        try:
            expected = reference(trial)
        except Exception:
            if not state:
                continue  # Values or sizes that the module rejects have no right answer.
            break  # It may have changed some of its buffers.
        has_drawn = not torch.equal(generator, torch.get_rng_state())
        try:
            results = comparison.run(trial | state, expected)
        except UnsupportedError as error:
            if not has_drawn:
                raise
            advice = "The module draws random numbers; if they count, make them an input."
            raise UnsupportedError(f"{error} {advice}") from None
        state = {port: results[following] for port, following in stateless.carried.items()}
    if comparison.calls == 0:
        raise BadInputError("the module takes none of the sizes that were asked for")
    return comparison


def functions_of(
    module: torch.nn.Module, arguments: Mapping[str, Any], export: Export
) -> Functions:
    """For a module that was exported earlier, with these arguments."""
    caller = Caller(module, arguments)
    stateless = Stateless(caller, carried_buffers(caller, export.defaults["carry"]))
    return lambda _, tensors: stateless(tensors)


def export_examples(
    module: torch.nn.Module,
    arguments: Sequence[Mapping[str, Any]],
    options: Mapping[str, Any],
    folder: Path,
) -> tuple[Export, list[Tensors]]:
    """Also gives the examples that suit the export. Running `module` may change it."""
    examples = [input_tensors(call) for call in arguments]
    if not examples[0]:
        raise BadInputError("the inputs hold no tensor")
    if any(example.keys() != examples[0].keys() for example in examples):
        raise BadInputError("the examples do not all have the same inputs")
    shapes = options.get("shapes") or {}
    first = {port: tuple(x.shape) for port, x in examples[0].items()}
    sizes = plan_sizes(first, shapes, options.get("dims") or {})
    example = resized(examples[0], sizes.shapes_at({}))
    fitting = [given for given in examples if _fits(given, sizes)]

    caller = Caller(module, arguments[0])
    buffers = changed_buffers(caller, [example, example])
    draws = _FRAMES if buffers else _DRAWS
    if keeps_tensors(caller, example):
        draws = _FRAMES_FOR_HIDDEN_STATE
    reference = private_copy(caller)
    stateless = Stateless(caller, buffers)
    for port in stateless.zeros.keys() & example.keys():
        raise UnsupportedError(f"an input and a buffer that changes are both called '{port}'")
    traced = trace(stateless, example | stateless.zeros, sizes.axes, folder / MODEL_FILE)
    trials = _trials(fitting[:_MOST_EXAMPLES] or [example], sizes, traced, draws)
    with telling_lines(traced):
        comparison = _compare(reference, traced, trials, stateless)
    defaults = as_keywords(sizes, shapes) | {"carry": stateless.carried}
    export = Export(str(traced.path), defaults, agreement(comparison), traced.lines)
    load = partial(functions_of, module, arguments[0], export)
    export.engine = Engine(load, partial(cause_of_fault, traced))
    return export, fitting


def export_module(module: torch.nn.Module, options: Mapping[str, Any], folder: Path) -> Export:
    """Leaves `module` as it is."""
    own = private_copy(module)
    was_training = any(part.training for part in own.modules())
    try:
        own.eval()
    except NotImplementedError:  # The module of an ExportedProgram has no modes.
        was_training = False
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        export, examples = export_examples(own, read_examples(own, options), options, folder)
    if options.get("inputs") is not None:
        export.defaults["inputs"] = [{k: x.numpy() for k, x in e.items()} for e in examples]
    if was_training:
        export.notices["eval_mode"] = "the module is in training mode, and a copy was put in eval"
    return export
