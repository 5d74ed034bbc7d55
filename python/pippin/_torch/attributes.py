"""What a module remembers outside its buffers. A trace takes all of that for constants."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import torch

from pippin._core import UnsupportedError
from pippin._torch.calling import Caller, private_copy
from pippin._torch.ports import Tensors

_OF_EVERY_MODULE = vars(torch.nn.Module()).keys()


def _contents(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list | tuple | deque):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, int | float | torch.Tensor):
                yield f"{name}[{key}]", item
    elif isinstance(value, int | float | torch.Tensor):
        yield name, value


def _snapshot(module: torch.nn.Module) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path, part in module.named_modules():
        for name in vars(part).keys() - _OF_EVERY_MODULE:
            found |= dict(_contents(f"{path}.{name}".lstrip("."), vars(part)[name]))
    return found


def keeps_tensors(caller: Caller, example: Tensors) -> bool:
    """Whether each call stores tensors, which may be a memory or only a record.

    Refuses a number that each call changes, since its effect may come after any number of calls.
    What only the first call sets is a cache.
    """
    trial = private_copy(caller)
    trial(example)
    before = _snapshot(trial.module)
    trial(example)
    keeps = False
    for name, value in _snapshot(trial.module).items():
        old = before.get(name)
        if torch.is_tensor(value) or name not in before:
            keeps = keeps or value is not old
        elif repr(value) != repr(old):
            raise UnsupportedError(
                f"each call changes '{name}', which is not a buffer and so cannot become state; "
                "register it as one, or leave it alone in eval mode"
            )
    return keeps
