"""The tensors inside transformers' arguments and results, such as caches of any kind."""

import copy
from typing import Any

from transformers.exporters.utils import get_leaf_tensors

from pippin._torch.ports import Tensors


def leaves(nest: Any) -> Tensors:
    """By their dotted paths, as transformers' exporters name ports."""
    tensors: Tensors = get_leaf_tensors(nest)
    return tensors


def with_leaves(nest: Any, tensors: Tensors) -> Any:
    """A copy that the model may change. It holds those of `tensors` whose paths it has."""
    stand_ins = {id(x): tensors.get(path, x).clone() for path, x in leaves(nest).items()}
    return copy.deepcopy(nest, stand_ins)
