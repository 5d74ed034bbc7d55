"""transformers makes up the weights that a folder lacks. No export may depend on them."""

from collections.abc import Iterable

import torch

from pippin._core import BadInputError

_MARK = "pippin_lacking_key"


def mark_untrained(tensor: torch.Tensor, key: str) -> None:
    setattr(tensor, _MARK, key)


def require_trained(tensors: Iterable[torch.Tensor | None]) -> None:
    if lacking := sorted(key for tensor in tensors if (key := getattr(tensor, _MARK, None))):
        more = f" and {len(lacking) - 1} more" if lacking[1:] else ""
        raise BadInputError(f"the weights lack '{lacking[0]}'{more}, which the model needs")
