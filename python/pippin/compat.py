"""In place of `coremltools.converters.onnx.convert`, which Apple removed."""

import copy
import os
import tempfile
from collections.abc import Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

try:
    import coremltools
    import onnx
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        f"pippin.compat needs {missing.name}: pip install onnx coremltools pillow",
        name=missing.name,
    ) from None

import pippin
from pippin import _core
from pippin._custom import CustomFunction, CustomNodes
from pippin._old_converter import (
    SupportedVersion,
    keep_port_types,
    without_image_scalers,
)
from pippin._options import PathLike

__all__ = ["MLModel", "SupportedVersion", "convert"]

_IMAGE_KEYS = ("is_bgr", "red_bias", "green_bias", "blue_bias", "gray_bias", "image_scale")


def _metadata_field(name: str) -> property:
    return property(
        lambda model: getattr(model._spec.description.metadata, name),
        lambda model, text: setattr(model._spec.description.metadata, name, text),
    )


class _Descriptions(MutableMapping[str, str]):
    def __init__(self, features: Sequence[Any]) -> None:
        self._features = {feature.name: feature for feature in features}

    def __getitem__(self, name: str) -> str:
        return str(self._features[name].shortDescription)

    def __setitem__(self, name: str, text: str) -> None:
        self._features[name].shortDescription = text

    def __delitem__(self, name: str) -> None:
        self[name] = ""

    def __iter__(self) -> Any:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)


class MLModel:
    """The parts of coremltools' MLModel that conversion scripts use. It predicts on any system."""

    author = _metadata_field("author")
    license = _metadata_field("license")
    short_description = _metadata_field("shortDescription")
    version = _metadata_field("versionString")
    # coremltools' `quantize_weights` hands these on to its result.
    compute_unit = coremltools.ComputeUnit.ALL
    weights_dir = None

    def __init__(self, spec: Any) -> None:
        self._spec = spec
        self._model: pippin.Model | None = None
        self.user_defined_metadata: MutableMapping[str, str] = spec.description.metadata.userDefined
        self.input_description = _Descriptions(spec.description.input)
        self.output_description = _Descriptions(spec.description.output)

    def get_spec(self) -> Any:
        return copy.deepcopy(self._spec)

    def save(self, filename: PathLike) -> None:
        path = Path(filename)
        path = path if path.suffix else path.with_suffix(".mlmodel")
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            draft.write_bytes(self._spec.SerializeToString())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def predict(self, data: Mapping[str, Any], **kwargs: Any) -> dict[str, Any]:
        """Runs on Pippin's executor, and gives labels, dictionaries and images as Core ML would."""
        self._model = self._model or pippin.load(self._spec)
        results = self._model.predict(data)
        return {
            f.name: self._as_feature(results[f.name], f.type) for f in self._spec.description.output
        }

    def _as_feature(self, array: Any, feature: Any) -> Any:
        kind = feature.WhichOneof("Type")
        if kind in ("stringType", "int64Type", "doubleType"):
            return array.item()
        if kind == "dictionaryType":
            classifier = getattr(self._spec, self._spec.WhichOneof("Type"))
            labels = getattr(classifier, classifier.WhichOneof("ClassLabels")).vector
            return dict(zip(labels, array.ravel().tolist(), strict=True))
        if kind != "imageType":
            return array
        from PIL import Image

        is_bgr = feature.imageType.colorSpace == feature.imageType.BGR
        pixels = np.moveaxis(array[0, ::-1] if is_bgr else array[0], 0, -1)
        return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _image(name: str, ports: Sequence[pippin.Port], arguments: Mapping[str, Any]) -> pippin.Image:
    def setting(key: str, default: float) -> Any:
        value = arguments.get(key, default)
        return value.get(name, default) if isinstance(value, Mapping) else value

    if unknown := set(arguments) - set(_IMAGE_KEYS):
        raise ValueError(f"unknown image settings {sorted(unknown)}; there are: {_IMAGE_KEYS}")
    kind = next((port.type for port in ports if port.name == name), None)
    if not isinstance(kind, pippin.TensorType):
        raise ValueError(f"there is no tensor '{name}' among: {[port.name for port in ports]}")
    scale = setting("image_scale", 1)
    if kind.shape is not None and (len(kind.shape) < 3 or kind.shape[-3] == 1):
        return pippin.Image("gray", "nchw", scale, setting("gray_bias", 0))
    biases = [setting(f"{colour}_bias", 0) for colour in ("red", "green", "blue")]
    if setting("is_bgr", False):
        return pippin.Image("bgr", "nchw", scale, biases[::-1])
    return pippin.Image("rgb", "nchw", scale, biases)


def convert(
    model: PathLike | onnx.ModelProto,
    mode: str | None = None,
    image_input_names: Sequence[str] = (),
    preprocessing_args: Mapping[str, Any] | None = None,
    image_output_names: Sequence[str] = (),
    deprocessing_args: Mapping[str, Any] | None = None,
    class_labels: PathLike | Sequence[str] | Sequence[int] | None = None,
    predicted_feature_name: str = "classLabel",
    add_custom_layers: bool = False,
    custom_conversion_functions: Mapping[str, CustomFunction] | None = None,
    onnx_coreml_input_shape_map: Mapping[str, Sequence[int]] | None = None,
    minimum_ios_deployment_target: str = "13",
) -> MLModel:
    """Converts an ONNX model to a NeuralNetwork with fp32 weights. See docs/migration.md."""
    if mode not in (None, "classifier", "regressor"):
        raise ValueError(f"mode is 'classifier', 'regressor' or None, not {mode!r}")
    if mode == "classifier" and class_labels is None:
        raise ValueError("a classifier needs class_labels")
    if not SupportedVersion.ios_support_check(minimum_ios_deployment_target):
        raise ValueError("minimum_ios_deployment_target is '11.2', '12' or '13'")
    is_mapped = not SupportedVersion.is_nd_array_supported(minimum_ios_deployment_target)

    model, scalers = without_image_scalers(model)
    custom = CustomNodes(model, custom_conversion_functions or {}, exact_ranks=not is_mapped)
    described = pippin.inspect(custom.source)
    images = {
        name: _image(name, described.inputs, preprocessing_args or scalers.get(name, {}))
        for name in (*image_input_names, *scalers)
    }
    images |= {n: _image(n, described.outputs, deprocessing_args or {}) for n in image_output_names}
    labels = class_labels if mode == "classifier" else None
    if isinstance(labels, str | os.PathLike):
        labels = _core.load_labels(os.fspath(labels))
    scratch = tempfile.TemporaryDirectory(prefix="pippin-")
    written = Path(scratch.name, "model.mlmodel")
    done = pippin.convert(
        custom.source,
        written,
        target=f"ios{minimum_ios_deployment_target}",
        precision="fp32",
        images=images,
        labels=labels,
        predicted_name=predicted_feature_name if mode == "classifier" else None,
        regressor=mode == "regressor",
        custom_layers=add_custom_layers or custom.any,
        axes=onnx_coreml_input_shape_map if is_mapped else None,
    )

    with scratch:
        spec = coremltools.utils.load_spec(str(written))
    custom.splice_into(spec, allow_others=add_custom_layers)
    keep_port_types(spec.description.input, done.inputs, described.inputs)
    keep_port_types(spec.description.output, done.outputs, described.outputs)
    notes = spec.description.metadata.userDefined
    notes["com.github.apple.coremltools.version"] = f"pippin {pippin.__version__}"
    notes["com.github.apple.coremltools.source"] = f"onnx=={onnx.__version__}"
    return MLModel(spec)
