"""coremltools as on a Mac, with Pippin's executor in place of Core ML itself.

Only the native layer is replaced, so coremltools' own checks of what it is given still run. As a
script, this is a host for the Core ML engines. $FAULTY_UNITS names compute units that add noise.
"""

import os
from types import SimpleNamespace

from PIL import Image

import pippin
from apple import coremltools
from pippin import _host, _runtimes

RealModel = coremltools.models.MLModel
plans, devices = coremltools.models.compute_plan, coremltools.models.compute_device


class Proxy:
    def __init__(self, path, spec, units, function):
        self.model = pippin.load(path, engine="pippin", signature=function)
        self.spec = spec
        self.ports = next(
            (f for f in spec.description.functions if f.name == function), spec.description
        )
        self.is_faulty = units.name == os.environ.get("FAULTY_UNITS")

    def predict(self, feeds, state):
        assert (state is not None) == bool(self.ports.state)
        results = self.model.predict(feeds)
        return {p.name: self.feature(p.type, results[p.name]) for p in self.ports.output}

    def feature(self, kind, array):
        match kind.WhichOneof("Type"):
            case "multiArrayType":
                return array + self.is_faulty
            case "imageType":
                is_bgr = kind.imageType.colorSpace == kind.imageType.BGR
                rgb = array[0, ::-1] if is_bgr else array[0]
                return Image.fromarray(rgb.transpose(1, 2, 0)).convert("RGBA")
            case "dictionaryType":
                labels = self.spec.neuralNetworkClassifier.stringClassLabels.vector
                return dict(sorted(zip(labels, array.ravel().tolist(), strict=True)))
        return array.item()


class Model(RealModel):
    def __init__(self, path, compute_units, function_name=None):
        super().__init__(path, skip_model_load=True, function_name=function_name)
        self.path = path
        self.__proxy__ = Proxy(path, self.get_spec(), compute_units, function_name)

    def make_state(self):
        return SimpleNamespace(__proxy__=object())

    def get_compiled_model_path(self):
        return self.path


class Plan:
    """Puts convolutions on the Neural Engine, and all else on the CPU."""

    def __init__(self, path, compute_units):
        spec = coremltools.utils.load_spec(path)
        name = spec.description.defaultFunctionName or "main"
        function = spec.mlProgram.functions[name]
        operations = [
            plans.MLModelStructureProgramOperation(
                inputs={},
                operator_name=op.type if op.type == "const" else f"ios16.{op.type}",
                outputs=[plans.MLModelStructureProgramNamedValueType(op.outputs[0].name, None)],
                blocks=[],
                __proxy__=None,
            )
            for op in function.block_specializations[function.opset].operations
        ]
        block = plans.MLModelStructureProgramBlock([], operations, [])
        main = plans.MLModelStructureProgramFunction([], block)
        program = plans.MLModelStructureProgram({name: main})
        self.model_structure = plans.MLModelStructure(None, program, None)

    def get_compute_device_usage_for_mlprogram_operation(self, operation):
        if operation.operator_name == "const":
            return None
        is_able = operation.operator_name == "ios16.conv"
        kind = devices.MLNeuralEngineComputeDevice if is_able else devices.MLCPUComputeDevice
        return plans.MLComputePlanDeviceUsage(kind.__new__(kind), [])


def install(set_attribute, *modules):
    set_attribute(coremltools.models, "MLModel", Model)
    set_attribute(plans.MLComputePlan, "load_from_path", Plan)
    for module in modules:
        set_attribute(module, "coremltools_on_mac", lambda: coremltools)


if __name__ == "__main__":
    install(setattr, _runtimes)
    _host.main()
