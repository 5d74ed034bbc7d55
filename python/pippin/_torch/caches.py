"""transformers' key-value caches, as ports with Optimum's names."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from pippin._torch.ports import Tensors
from pippin._torch.sizes import Axes

PAST = "past_key_values"
PRESENT = "present"


def cache_keyword(model: Any) -> str:
    """The name under which it takes and gives its cache, which transformers has changed."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else PAST


def is_plain(cache: Any) -> bool:
    """Whether it holds keys and values, and nothing else."""
    layers = getattr(cache, "layers", ())
    plain = (DynamicLayer, DynamicSlidingWindowLayer)
    return bool(layers) and all(type(layer) in plain for layer in layers)


def _pairs(tensors: Tensors, part: str) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    layer = 0
    while (stem := f"{PAST}.{layer}.{part}") + "key" in tensors:
        yield tensors[stem + "key"], tensors[stem + "value"]
        layer += 1


def cache_from(tensors: Tensors, part: str = "") -> Any:
    """No layer drops what leaves its sliding window: the mask hides it."""
    cache = DynamicCache()
    for keys, values in _pairs(tensors, part):
        layer = DynamicLayer()
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
        cache.layers.append(layer)
    return cache


def cache_ports(cache: Any, prefix: str, part: str = "") -> Tensors:
    ports = {}
    for index, layer in enumerate(cache.layers):
        ports[f"{prefix}.{index}.{part}key"] = layer.keys
        ports[f"{prefix}.{index}.{part}value"] = layer.values
    return ports


def cache_axes(ports: Tensors, length: str | int) -> dict[str, Axes]:
    return {port: (1, x.shape[1], length, x.shape[3]) for port, x in ports.items()}


def as_past(results: Tensors) -> Tensors:
    """The caches among a call's results, as inputs of the next."""
    present = {name: x for name, x in results.items() if name.startswith(PRESENT)}
    return {PAST + name.removeprefix(PRESENT): x for name, x in present.items()}
