"""Lists and dictionaries of labels, as the library's array of them."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pippin import _core


def _numbered(labels: Mapping[Any, Any]) -> list[tuple[int, Any]]:
    """The types tell the indices from the labels, even from labels that are numbers."""
    if all(isinstance(key, Integral) for key in labels):
        return [(int(index), label) for index, label in labels.items()]
    if all(isinstance(value, Integral) for value in labels.values()):
        return [(int(index), label) for label, index in labels.items()]
    if all(isinstance(key, str) and key.isdecimal() for key in labels):
        return [(int(index), label) for index, label in labels.items()]
    raise _core.BadInputError("labels must map indices to labels, or labels to indices")


def _in_order(labels: Mapping[Any, Any]) -> list[Any]:
    entries = sorted(_numbered(labels), key=lambda entry: entry[0])
    first = 1 if entries and entries[0][0] == 1 else 0
    for expected, (index, label) in enumerate(entries, first):
        if index != expected:
            raise _core.BadInputError(
                f"labels must be numbered from 0 or 1 without gaps or repeats, "
                f"but {label!r} has {index} where {expected} is expected"
            )
    return [label for _, label in entries]


def _text_of(label: Any) -> str:
    if label is None or isinstance(label, Mapping | list | tuple):
        raise _core.BadInputError(f"a label is text or a number, not {label!r}")
    return label.decode() if isinstance(label, bytes) else str(label)


def label_array(labels: Iterable[Any]) -> NDArray[Any]:
    """Labels keep their type: integers if all are, and otherwise text."""
    if isinstance(labels, set | frozenset):
        raise _core.BadInputError("labels need an order, which a set lacks")
    ordered = _in_order(labels) if isinstance(labels, Mapping) else list(labels)
    names = [_text_of(label) for label in ordered]
    if not names or any(name and name.splitlines() != [name] for name in names):
        raise _core.BadInputError("labels must be there, and each must be one line")
    if all(isinstance(label, Integral) and abs(int(label)) < 2**63 for label in ordered):
        return np.array(ordered, np.int64)
    return np.array(names)
