"""The sizes that `shapes` and `dims` ask of a module's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pippin._core import BadInputError

BATCH_NAMES = ("batch", "batch_size")
"""These need no entry in `shapes`: they are the first axis of every input."""

Axes = tuple[int | str, ...]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Span:
    """The values of a flexible size: those that are listed, or else all between the bounds."""

    lowest: int
    highest: int
    listed: tuple[int, ...] = ()

    def nearest(self, size: int) -> int:
        if self.listed:
            return min(self.listed, key=lambda own: abs(own - size))
        return min(max(size, self.lowest), self.highest)

    def __str__(self) -> str:
        return ",".join(map(str, self.listed)) or f"{self.lowest}..{self.highest}"


@dataclass
class Sizes:
    axes: dict[str, Axes] = field(default_factory=dict)
    """By input. A flexible size is a name."""
    spans: dict[str, Span] = field(default_factory=dict)
    usual: dict[str, int] = field(default_factory=dict)
    """The value of each flexible size at which the module is traced."""

    def shapes_at(self, values: Mapping[str, int]) -> Shapes:
        chosen = {**self.usual, **values}
        return {
            port: tuple(chosen[size] if isinstance(size, str) else size for size in axes)
            for port, axes in self.axes.items()
        }

    def probes(self, suspects: Sequence[int] = ()) -> list[Shapes]:
        """Shapes at which to try an export: the ends, a neighbour, and those near `suspects`."""
        spans = self.spans.items()
        choices = [
            self.usual,
            {name: span.nearest(self.usual[name] + 1) for name, span in spans},
            {name: span.lowest for name, span in spans},
            {name: span.highest for name, span in spans},
        ]
        near = [size + step for size in suspects for step in (-1, 0, 1)]
        for size in [*near, *(size for _, span in spans for size in span.listed)]:
            choices.append({name: span.nearest(size) for name, span in spans})
        for name, span in spans:
            choices += [{name: span.lowest}, {name: span.highest}]
        distinct = {str(shapes): shapes for shapes in map(self.shapes_at, choices)}
        return list(distinct.values())


def _listed(sizes: Sequence[int]) -> Span:
    return Span(min(sizes), max(sizes), tuple(sorted(set(sizes))))


def span_of(size: Any) -> Span:
    """Takes a number, a pair of bounds, a list, or the text of one of them."""
    try:
        if isinstance(size, str) and ".." in size:
            size = tuple(size.split(".."))
        elif isinstance(size, str):
            size = size.split(",")
        if isinstance(size, tuple):
            lowest, highest = map(int, size)
            span = Span(lowest, highest)
        else:
            span = _listed([int(one) for one in (size if isinstance(size, list) else [size])])
    except (TypeError, ValueError):
        raise BadInputError(f"{size!r} is not a size, a range or a list of sizes") from None
    if not 0 <= span.lowest <= span.highest:
        raise BadInputError(f"{size!r} is negative, or its bounds are in the wrong order")
    return span


def is_name(size: Any) -> bool:
    return isinstance(size, str) and size.isidentifier()


def entries_of(shape: Any) -> list[Any]:
    """One entry an axis: a name, or what `span_of` takes."""
    if isinstance(shape, str):
        shapes: Sequence[Any] = [text.split("x") for text in shape.split(",")]
    else:
        shapes = shape if any(isinstance(entry, list) for entry in shape) else [shape]
    if len({len(listed) for listed in shapes}) > 1:
        raise BadInputError("a list takes fixed shapes of one rank")
    return list(shapes[0]) if len(shapes) == 1 else [list(s) for s in zip(*shapes, strict=True)]


def plan_sizes(examples: Shapes, shapes: Mapping[str, Any], dims: Mapping[str, Any]) -> Sizes:
    """An axis that neither speaks of keeps its example's size."""
    for port in shapes.keys() - examples.keys():
        raise BadInputError(f"the module has no input '{port}'; it has {', '.join(examples)}")
    batch = next((name for name in BATCH_NAMES if name in dims), None)
    sizes = Sizes()
    for port, example in examples.items():
        entries: list[Any] = list(example)
        if port in shapes:
            entries = entries_of(shapes[port])
        elif batch and entries:
            entries[0] = batch
        if len(entries) != len(example):
            raise BadInputError(
                f"the shape for '{port}' has {len(entries)} axes, and its example {len(example)}"
            )
        axes: list[int | str] = []
        for axis, entry in enumerate(entries):
            if is_name(entry) and entry not in dims:
                raise BadInputError(f"`dims` does not say which values the size '{entry}' takes")
            name = entry if is_name(entry) else f"{port}_{axis}"
            span = span_of(dims[entry] if is_name(entry) else entry)
            if span.lowest == span.highest:
                axes.append(span.lowest)
                continue
            axes.append(name)
            sizes.spans[name] = span
            # PyTorch takes a size of 0 or 1 for a constant.
            usual = span.nearest(max(example[axis], 2))
            sizes.usual.setdefault(name, usual if usual > 1 else max(span.highest, 2))
        sizes.axes[port] = tuple(axes)
    named = {entry for shape in shapes.values() for entry in entries_of(shape) if is_name(entry)}
    for name in dims.keys() - named - {batch}:
        raise BadInputError(
            f"no input has a size called '{name}'; name its axis in `shapes`, "
            f"as in {{'{next(iter(examples))}': (1, '{name}')}}"
        )
    return sizes


def _shape_text(shape: Any) -> str:
    entries = entries_of(shape)
    if any(isinstance(entry, list) for entry in entries):
        return ",".join("x".join(map(str, listed)) for listed in zip(*entries, strict=True))
    return "x".join(str(span_of(entry)) for entry in entries)


def as_keywords(sizes: Sizes, shapes: Mapping[str, Any]) -> dict[str, Any]:
    """`shapes` and `dims` for the export, in which fixed sizes are settled and the rest named."""
    kept = {
        port: shape
        for port, shape in shapes.items()
        if any(map(is_name, sizes.axes[port])) and not any(map(is_name, entries_of(shape)))
    }
    named = {size for port, axes in sizes.axes.items() if port not in kept for size in axes}
    dims = {name: str(span) for name, span in sizes.spans.items() if name in named}
    return {"shapes": {port: _shape_text(shape) for port, shape in kept.items()}, "dims": dims}
