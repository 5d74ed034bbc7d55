"""What Apple's converter did to a model's interface, for `pippin.compat`."""

import copy
import os
from collections.abc import Sequence
from typing import Any

import onnx
from coremltools.proto.FeatureTypes_pb2 import ArrayFeatureType
from onnx import helper

import pippin
from pippin._options import PathLike

_ARRAY_TYPES = {"bool": ArrayFeatureType.FLOAT32, "f64": ArrayFeatureType.DOUBLE}


class SupportedVersion:
    """The deployment targets that `convert` takes."""

    supported_ios_version = ("11.2", "12", "13")

    @staticmethod
    def get_supported_ios() -> list[str]:
        return list(SupportedVersion.supported_ios_version)

    @staticmethod
    def ios_support_check(minimum_ios_deployment_target: str) -> bool:
        return minimum_ios_deployment_target in SupportedVersion.supported_ios_version

    @staticmethod
    def get_specification_version(minimum_ios_deployment_target: str) -> int:
        if not SupportedVersion.ios_support_check(minimum_ios_deployment_target):
            raise TypeError(f"the target is one of {SupportedVersion.get_supported_ios()}")
        return 2 + SupportedVersion.supported_ios_version.index(minimum_ios_deployment_target)

    @staticmethod
    def is_nd_array_supported(minimum_ios_deployment_target: str) -> bool:
        return SupportedVersion.get_specification_version(minimum_ios_deployment_target) >= 4


def _settings_of(scaler: onnx.NodeProto) -> dict[str, Any]:
    attributes = {a.name: helper.get_attribute_value(a) for a in scaler.attribute}
    biases = attributes.get("bias", [])
    names = ("gray_bias",) if len(biases) == 1 else ("red_bias", "green_bias", "blue_bias")
    return {"image_scale": attributes.get("scale", 1.0), **dict(zip(names, biases, strict=False))}


def without_image_scalers(
    model: PathLike | onnx.ModelProto,
) -> tuple[PathLike | onnx.ModelProto, dict[str, dict[str, Any]]]:
    """Also gives, for each input that only an ImageScaler read, its numbers as image settings."""
    if "ImageScaler" not in pippin.inspect(model).json["ops"]:
        return model, {}
    own = (
        copy.deepcopy(model) if isinstance(model, onnx.ModelProto) else onnx.load(os.fspath(model))
    )
    inputs = {port.name for port in own.graph.input}
    read = [name for node in own.graph.node for name in node.input]
    settings = {}
    for node in own.graph.node:
        if (
            node.op_type == "ImageScaler"
            and node.input[0] in inputs
            and read.count(node.input[0]) == 1
        ):
            settings[node.input[0]] = _settings_of(node)
            node.op_type = "Identity"
            del node.attribute[:]
    return own, settings


def keep_port_types(
    features: Sequence[Any], written: Sequence[pippin.Port], source: Sequence[pippin.Port]
) -> None:
    """A bool is passed as a float, and a double as a double. A network converts them itself."""
    types = {p.name: p.type.dtype for p in source if isinstance(p.type, pippin.TensorType)}
    by_name = {port.name: types.get(port.source_name) for port in written}
    for feature in features:
        dtype = by_name.get(feature.name)
        if feature.type.HasField("multiArrayType") and dtype in _ARRAY_TYPES:
            feature.type.multiArrayType.dataType = _ARRAY_TYPES[dtype]
