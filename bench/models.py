"""The benchmark's models, with seeded random weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOKENS = 128
TORCH_MODELS = ("resnet50", "mobilenet_v3", "bert_base", "vit", "gpt2")


def torch_model(name: str) -> tuple[Any, tuple[Any, ...]]:
    """A module that takes and gives plain tensors, and its example inputs."""
    import torch
    import torchvision
    import transformers

    class FirstOutput(torch.nn.Module):  # type: ignore[misc]
        def __init__(self, inner: Any) -> None:
            super().__init__()
            self.inner = inner

        def forward(self, x: Any) -> Any:
            return self.inner(x)[0]

    torch.manual_seed(0)
    picture, tokens = torch.rand(1, 3, 224, 224), torch.randint(1000, (1, TOKENS))
    if name == "resnet50":
        return torchvision.models.resnet50().eval(), (picture,)
    if name == "mobilenet_v3":
        model = torchvision.models.mobilenet_v3_large()
        for _ in range(40):  # Without real statistics in its batch norms, the signal dies out.
            model(torch.rand(2, 3, 64, 64))
        return model.eval(), (picture,)
    options = {"attn_implementation": "eager"}
    if name == "vit":
        vit = transformers.ViTModel(transformers.ViTConfig(**options), add_pooling_layer=False)
        return FirstOutput(vit).eval(), (picture,)
    if name == "bert_base":
        bert = transformers.BertModel(transformers.BertConfig(**options), add_pooling_layer=False)
        return FirstOutput(bert).eval(), (tokens,)
    gpt2 = transformers.GPT2Model(transformers.GPT2Config(use_cache=False, **options))
    return FirstOutput(gpt2).eval(), (tokens,)


def export(name: str, path: Path) -> None:
    import torch

    model, example = torch_model(name)
    torch.onnx.export(
        model, example, path, input_names=["x"], output_names=["y"], opset_version=17, dynamo=False
    )


def save_chain(nodes: list[Any], weights: list[Any], width: int, path: Path) -> None:
    ports = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width])
        for name in (nodes[0].input[0], nodes[-1].output[0])
    ]
    graph = helper.make_graph(nodes, path.stem, ports[:1], ports[1:], weights)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path
    )


def small_nodes(count: int, path: Path) -> None:
    """A chain of small nodes that no pass can shorten."""
    rng = np.random.default_rng(0)
    nodes, weights = [], []
    for i in range(count):
        op = ("Mul", "Tanh", "Add", "Relu")[i % 4]
        operands = [f"w{i}"] if op in ("Mul", "Add") else []
        weights += [numpy_helper.from_array(rng.random(16, np.float32), w) for w in operands]
        nodes.append(helper.make_node(op, [f"v{i}", *operands], [f"v{i + 1}"]))
    save_chain(nodes, weights, 16, path)


def large_weights(path: Path, layers: int = 36, width: int = 4096) -> None:
    """2.25 GiB of matrices in an external file."""
    rng = np.random.default_rng(0)
    nodes, weights = [], []
    with path.with_suffix(".data").open("wb") as data:
        for i in range(layers):
            weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[width, width])
            weight.data_location = TensorProto.EXTERNAL
            extent = {
                "location": Path(data.name).name,
                "offset": data.tell(),
                "length": 4 * width**2,
            }
            for key, value in extent.items():
                weight.external_data.add(key=key, value=str(value))
            data.write(((rng.random((width, width), np.float32) - 0.5) * 0.05).tobytes())
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]))
    save_chain(nodes, weights, width, path)


OTHER_MODELS: dict[str, Callable[[Path], None]] = {
    "nodes_20k": lambda path: small_nodes(20_000, path),
    "nodes_200k": lambda path: small_nodes(200_000, path),
    "weights_2gib": large_weights,
}


def model_file(name: str, folder: Path) -> Path:
    """Builds the model unless it is there already."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        if name in OTHER_MODELS:
            OTHER_MODELS[name](path)
        else:
            export(name, path)
    return path
