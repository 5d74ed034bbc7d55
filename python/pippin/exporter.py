"""Pippin as a back end of transformers' exporters. Importing this module registers it."""

import shutil
import tempfile
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers.exporters.auto import register_backend
from transformers.exporters.base import HfExporter
from transformers.exporters.configs import ExportConfigMixin
from transformers.exporters.exporter_dynamo import register_cache_pytrees_for_model
from transformers.exporters.metadata import ExportMetadata, record_output_structure
from transformers.exporters.runners.base import ModelRunner

import pippin
from pippin._torch.calling import private_copy
from pippin._torch.nesting import leaves, with_leaves
from pippin._torch.ports import Tensors, port_name, widened

__all__ = ["Package", "PippinConfig", "PippinExporter", "PippinRunner"]

_FORMAT = "pippin"
_PACKAGE_FILES = (
    "Manifest.json",
    "Data/com.apple.CoreML/model.mlmodel",
    "Data/com.apple.CoreML/weights/weight.bin",
)


@dataclass
class PippinConfig(ExportConfigMixin):
    export_format: str = _FORMAT
    options: dict[str, Any] = field(default_factory=dict)
    """Keywords of `pippin.convert`."""
    quantizer = None
    """transformers looks for one. Pippin compresses by its own options."""


@dataclass
class Package:
    """An .mlpackage. Until it is saved, it lies in a folder that lasts as long as this does."""

    path: Path
    folder: tempfile.TemporaryDirectory[str] | None = None


def _ports(nest: Any) -> Tensors:
    return {port_name(path): x for path, x in leaves(nest).items()}


class _Flat(torch.nn.Module):
    """Takes and gives each tensor by its path. The other arguments are those of the sample."""

    def __init__(self, model: torch.nn.Module, sample: dict[str, Any]) -> None:
        super().__init__()
        self.model = model
        self.paths = {port_name(path): path for path in leaves(sample)}
        self.arguments_for = partial(with_leaves, sample)

    def forward(self, **inputs: torch.Tensor) -> Tensors:
        arguments = self.arguments_for({self.paths[port]: x for port, x in inputs.items()})
        return _ports(self.model(**arguments))


def _describe(model: torch.nn.Module, sample: dict[str, Any]) -> ExportMetadata:
    metadata = ExportMetadata(
        architecture=type(model).__name__,
        packages={"pippin": pippin.__version__, "torch": torch.__version__},
        export_dtype="float32",
        export_device="cpu",
        kwargs={name: {"container": type(value).__name__} for name, value in sample.items()},
    )
    with torch.no_grad():
        record_output_structure(metadata, model(**with_leaves(sample, {})))
    return metadata


class PippinExporter(HfExporter):
    """Writes each component as a Core ML package, checked against PyTorch as a module is."""

    export_format = _FORMAT
    config_class = PippinConfig
    program_suffix = ".mlpackage"
    required_packages = ["torch", "onnxscript"]

    def export_program(
        self, model: torch.nn.Module, sample_inputs: MutableMapping[str, Any], config: PippinConfig
    ) -> tuple[Package, ExportMetadata]:
        register_cache_pytrees_for_model(model)
        sample, own = dict(sample_inputs), private_copy(model).eval()
        folder = tempfile.TemporaryDirectory(prefix="pippin-")
        package = Package(Path(folder.name, "model.mlpackage"), folder)
        # transformers knows one file for each component, so a model is not split.
        options: dict[str, Any] = {"inputs": _ports(sample), "max_part": "none"} | config.options
        pippin.convert(_Flat(own, sample), package.path, **options)
        return package, _describe(own, sample)

    @classmethod
    def save_program(cls, program: Package, path: str | Path) -> None:
        shutil.copytree(program.path, path)

    @classmethod
    def load_program(cls, path: str | Path) -> Package:
        return Package(Path(path))

    @classmethod
    def program_files(cls, filename: str) -> list[str]:
        return [f"{filename}/{file}" for file in _PACKAGE_FILES]


class PippinRunner(ModelRunner):
    """Runs a package on one of Pippin's engines, by default its executor."""

    def __init__(self, package: Package, metadata: ExportMetadata, engine: str | None) -> None:
        super().__init__(metadata)
        self.package = package
        self.model = pippin.load(package.path, engine=engine)

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    @classmethod
    def from_program(
        cls, program: Package, metadata: ExportMetadata, device: Any = None, engine: Any = None
    ) -> "PippinRunner":
        if device is not None and torch.device(device).type != "cpu":
            raise pippin.BadInputError(f"a package runs on an engine, not on the device '{device}'")
        return cls(program, metadata, engine)

    def __call__(self, share_inputs: bool = True, share_outputs: bool = False, **named: Any) -> Any:
        given = _ports(named)
        taken = (port.source_name or port.name for port in self.model.inputs)
        results = self.model.predict({name: given[name] for name in taken if name in given})
        return self.unflatten([widened(torch.tensor(array)) for array in results.values()])


register_backend(PippinExporter, PippinRunner)
