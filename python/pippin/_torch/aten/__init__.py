"""Decompositions of the ATen ops that the exporter lacks or gets wrong, into those that it has.

Each has the arguments and the results of its op's schema. One that gives NotImplemented leaves the
op to the exporter.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.export._remove_effect_tokens_pass import _remove_effect_tokens

from pippin._torch.aten import (
    bessel,
    elementwise,
    factorisations,
    indexing,
    reductions,
    special,
    spectra,
)

Table = Mapping[Any, Callable[..., Any]]

_FAMILIES = (bessel, elementwise, factorisations, indexing, reductions, special, spectra)
_DECOMPOSITIONS = {op: rule for family in _FAMILIES for op, rule in family.DECOMPOSITIONS.items()}


def _or_else(rule: Callable[..., Any], usual: Callable[..., Any] | None) -> Callable[..., Any]:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        result = rule(*args, **kwargs)
        return usual(*args, **kwargs) if result is NotImplemented and usual else result

    return decompose


def _without_checks(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """A model cannot raise the errors of torch.linalg."""
    check = torch.ops.aten._linalg_check_errors.default
    effects = program.graph.find_nodes(
        op="call_function", target=torch.ops.higher_order.with_effects
    )
    if all(node.args[1] is not check for node in effects):
        return program
    program = _remove_effect_tokens(program)
    for node in program.graph.find_nodes(op="call_function", target=check):
        program.graph.erase_node(node)
    program.graph_module.recompile()
    return program


def add_decompositions(program: torch.export.ExportedProgram) -> None:
    """torch.onnx takes no table of them, so they join the one that it hands to the program.

    A pass of their own would not see the parts of a composite op, such as linalg.solve.
    """
    run = program.run_decompositions

    def run_with_more(table: Table) -> torch.export.ExportedProgram:
        own = {op: _or_else(rule, table.get(op)) for op, rule in _DECOMPOSITIONS.items()}
        return _without_checks(run({**table, **own}))

    program.run_decompositions = run_with_more
