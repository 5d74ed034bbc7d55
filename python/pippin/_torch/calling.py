"""Calls a module with named tensors, and makes ports of the buffers that it changes."""

import copy
import inspect
from collections.abc import Container, Mapping, Sequence
from typing import Any

import torch

from pippin._core import BadInputError, UnsupportedError
from pippin._torch.ports import (
    NARROW_FLOATS,
    Tensors,
    output_tensors,
    port_name,
    widened,
    with_tensors,
)

STARTED = "buffers_started"


def _port_of(buffer: str) -> str:
    return port_name(buffer.removeprefix("module."))


def private_copy(module: torch.nn.Module) -> torch.nn.Module:
    """On the CPU, with 16-bit floats widened."""
    # deepcopy rejects a computed tensor, such as weight_norm keeps.
    memo: dict[int, Any] = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in [*vars(part).values(), *part.buffers(recurse=False)]
        if torch.is_tensor(value) and not value.is_leaf
    }
    try:
        own = copy.deepcopy(module, memo).cpu()
    except Exception as error:
        raise UnsupportedError(f"the module cannot be copied for its export: {error}") from error
    for tensor in [*own.parameters(), *own.buffers()]:
        if tensor.dtype in NARROW_FLOATS:
            tensor.data = widened(tensor.data)
    return own


class Caller(torch.nn.Module):
    """Takes and gives tensors by the names of their ports."""

    def __init__(self, module: torch.nn.Module, arguments: Mapping[str, Any]) -> None:
        super().__init__()
        self.module = module
        parameters = inspect.signature(module.forward).parameters
        # Hooks see only the arguments that are passed by position.
        leading = []
        for name, parameter in parameters.items():
            if name not in arguments or parameter.kind > inspect.Parameter.VAR_POSITIONAL:
                break
            leading.append(parameter)

        def call(tensors: Tensors) -> tuple[list[Any], dict[str, Any]]:
            named = {name: with_tensors(name, value, tensors) for name, value in arguments.items()}
            positional: list[Any] = []
            for parameter in parameters.values():
                if parameter.name not in named:
                    continue
                if parameter.kind is parameter.VAR_POSITIONAL:
                    positional += named.pop(parameter.name)
                elif parameter.kind is parameter.VAR_KEYWORD:
                    named |= named.pop(parameter.name)
                elif parameter in leading:
                    positional.append(named.pop(parameter.name))
            return positional, named

        self.arguments_for = call

    def forward(self, tensors: Tensors) -> Tensors:
        # The module may write to its inputs.
        positional, named = self.arguments_for({k: x.clone() for k, x in tensors.items()})
        results = output_tensors(self.module(*positional, **named))
        return {f"{k}_out" if k in tensors else k: x.clone() for k, x in results.items()}


def changed_buffers(caller: Caller, examples: Sequence[Tensors]) -> list[str]:
    """Runs a copy. Fails if the module does not take the examples."""
    trial = private_copy(caller)
    before = {name: (x, x._version) for name, x in trial.named_buffers()}
    try:
        for example in examples:
            trial(example)
    except UnsupportedError:
        raise
    except Exception as error:
        raise BadInputError(f"the module fails on its inputs: {error}") from error
    changed = []
    for name, buffer in trial.named_buffers():
        if name not in before:
            continue
        old, version = before[name]
        if buffer is old and buffer._version == version:
            continue
        if (buffer.shape, buffer.dtype) != (old.shape, old.dtype):
            raise UnsupportedError(
                f"the buffer '{name.removeprefix('module.')}' changes its shape or type, and state "
                "cannot; pass it in and return it"
            )
        changed.append(name)
    return changed


def carried_buffers(caller: Caller, ports: Container[str]) -> list[str]:
    """The buffers that an export has among these ports."""
    return [name for name, _ in caller.named_buffers() if _port_of(name) in ports]


class Stateless(torch.nn.Module):
    """Takes each of these buffers as a further input, and gives its next value."""

    def __init__(self, caller: Caller, buffers: Sequence[str]) -> None:
        super().__init__()
        self.caller = caller
        self.ports = {name: _port_of(name) for name in buffers}
        self.zeros = {
            self.ports[name]: torch.zeros_like(caller.get_buffer(name)) for name in buffers
        }
        # State starts as zeros. Until the first call has set a flag, other first values stand in.
        self.preset = [name for name in buffers if caller.get_buffer(name).any()]
        if self.preset:
            self.zeros[STARTED] = torch.zeros(1)
        self.carried = {port: f"{port}_next" for port in self.zeros}

    def forward(self, tensors: Tensors) -> Tensors:
        buffers = {name: tensors[port].clone() for name, port in self.ports.items()}
        for name in self.preset:
            first = self.caller.get_buffer(name)
            buffers[name] = torch.where(tensors[STARTED][0] > 0, buffers[name], first)
        own = {port: x for port, x in tensors.items() if port not in self.zeros}
        results: Tensors = torch.func.functional_call(self.caller, buffers, (own,))
        for name, port in self.ports.items():
            results[self.carried[port]] = buffers[name].clone()
        if self.preset:
            results[self.carried[STARTED]] = (tensors[STARTED] + 1).clamp(max=1)
        return results
