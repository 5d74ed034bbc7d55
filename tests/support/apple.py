"""Apple's own judgement of a package, as far as coremltools can give it on any system."""

import logging

logging.getLogger("coremltools").setLevel(logging.CRITICAL)

import coremltools  # noqa: E402
import numpy as np  # noqa: E402
from coremltools import libmilstoragepython, libmodelpackage  # noqa: E402, F401
from coremltools.converters.mil import Builder  # noqa: E402
from coremltools.converters.mil.frontend.milproto import load as loader  # noqa: E402
from coremltools.converters.mil.mil import Function  # noqa: E402
from coremltools.proto import MIL_pb2  # noqa: E402

NUMPY_TYPES = {MIL_pb2.FLOAT16: np.float16, MIL_pb2.FLOAT32: np.float32, MIL_pb2.INT32: np.int32}


def weights_folder(package):
    return str(package / "Data/com.apple.CoreML/weights")


def load_program(package):
    """Apple's loader infers every type again and compares it with the declared one."""
    spec = coremltools.utils.load_spec(str(package))
    program = loader.load(spec, spec.specificationVersion, weights_folder(package))
    program._check_early_error_out_for_invalid_program()
    described = {f.name: f for f in spec.description.functions} or {"main": spec.description}
    for name, description in described.items():
        function = spec.mlProgram.functions[name]
        block = function.block_specializations[function.opset]
        written = {op.outputs[0].name: op for op in block.operations if op.outputs}
        for op in program.functions[name].operations:
            ours = written.get(op.outputs[0].name) if op.outputs else None
            if ours and ours.type == op.op_type and not ours.type.startswith("const"):
                assert set(op.inputs) <= set(ours.inputs), f"{ours.type} leaves out a default"
        assert [output.name for output in description.output] == list(block.outputs)
    return program


def op_types(package):
    """The program's ops in order, without the constants."""
    operations = load_program(package).functions["main"].operations
    return [op.op_type for op in operations if op.op_type != "const"]


def evaluate(package, feeds):
    """The outputs by Apple's own arithmetic: with constant inputs, its loader computes each op."""
    spec = coremltools.utils.load_spec(str(package))
    function = spec.mlProgram.functions["main"]
    block = function.block_specializations[function.opset]
    context = loader.TranscriptionContext(weights_folder(package))
    with Function({}, opset_version=coremltools.target(spec.specificationVersion)):
        for port in function.inputs:
            dtype = NUMPY_TYPES[port.type.tensorType.dataType]
            array = np.atleast_1d(feeds[port.name]).astype(dtype)
            context.register_var_with_name(port.name, Builder.const(val=array))
        for operation in block.operations:
            loader._load_operation(context, operation)
    return [context.get_var_from_name(name).val for name in block.outputs]
