"""Small modules with random weights. Each takes one tensor, and gives one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import nn

LAYERS = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
LAYERS |= {"num_attention_heads": 4}
VOCABULARY = 256


class First(nn.Module):
    """Gives the first of a module's results."""

    def __init__(self, inner: Any) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Any) -> Any:
        return self.inner(x)[0]


class CausalFilter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.taps = nn.Conv1d(8, 8, 3)
        self.register_buffer("tail", torch.zeros(1, 8, 2))

    def forward(self, x: Any) -> Any:
        joined = torch.cat([self.tail, x], -1)
        self.tail.copy_(joined[..., -2:])
        return self.taps(joined)


class SpectralGate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Conv1d(17, 17, 1)
        self.register_buffer("window", torch.hann_window(32))

    def forward(self, x: Any) -> Any:
        spectrum = torch.stft(x, 32, window=self.window, return_complex=True)
        return torch.istft(spectrum * self.gate(spectrum.abs()).sigmoid(), 32, window=self.window)


def of_transformers(kind: str, **settings: Any) -> Any:
    config = transformers.AutoConfig.for_model(kind, use_cache=False, **LAYERS, **settings)
    return First(transformers.AutoModel.from_config(config))


picture = partial(torch.randn, 1, 3, 64, 64)
tokens = partial(torch.randint, VOCABULARY, (1, 12), dtype=torch.int32)

# What makes the module, and what draws an input.
MODULES: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "ResNet-18": (torchvision.models.resnet18, picture),
    "ConvNeXt V2": (partial(timm.create_model, "convnextv2_atto", depths=(1, 1, 1, 1)), picture),
    "Swin": (partial(torchvision.models.SwinTransformer, [4, 4], 32, [2], [2], [4, 4]), picture),
    "DINOv2": (partial(of_transformers, "dinov2", image_size=112), picture),
    "BERT": (partial(of_transformers, "bert", vocab_size=VOCABULARY), tokens),
    "Llama": (partial(of_transformers, "llama", vocab_size=VOCABULARY), tokens),
    "LSTM": (lambda: First(nn.LSTM(8, 16)), partial(torch.randn, 6, 1, 8)),
    "A filter with a buffer": (CausalFilter, partial(torch.randn, 1, 8, 4)),
    "STFT and its inverse": (SpectralGate, partial(torch.randn, 1, 128)),
}
