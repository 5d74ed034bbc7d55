"""Runs under the Python that has Caffe2, and answers one line of JSON with another."""

import json
import sys
from pathlib import Path

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace

FILES = "init_net.pb", "predict_net.pb"


def make_net(operators):
    net = caffe2_pb2.NetDef(name="net")
    for kind, inputs, outputs, arguments in operators:
        given = {k: make_net(v) if k.endswith("_net") else v for k, v in arguments.items()}
        net.op.append(core.CreateOperator(kind, inputs, outputs, **given))
    return net


def build(folder, init, predict, inputs, outputs):
    nets = make_net(init), make_net(predict)
    nets[1].external_input.extend(inputs)
    nets[1].external_output.extend(outputs)
    for name, net in zip(FILES, nets):  # noqa: B905 (Python 3.9)
        (Path(folder) / name).write_bytes(net.SerializeToString())


def check_arguments(net):
    """Caffe2 ignores an argument that it does not take. Its schemas list them for most ops."""
    for op in net.op:
        listed = {argument.name for argument in workspace.C.OpSchema.get(op.type).args}
        for argument in op.arg:
            assert not listed or argument.name in listed, f"{op.type} has no {argument.name}"
            check_arguments(argument.n)


def run(folder, inputs, outputs, check):
    init, predict = (caffe2_pb2.NetDef.FromString((Path(folder) / f).read_bytes()) for f in FILES)
    if check:
        check_arguments(init)
        check_arguments(predict)
    workspace.ResetWorkspace()
    workspace.RunNetOnce(init)
    with np.load(inputs) as archive:
        for name, array in archive.items():
            workspace.FeedBlob(name, array)
    workspace.RunNetOnce(predict)
    np.savez(outputs, *map(workspace.FetchBlob, predict.external_output))


def schema():
    """The numbers of the messages' fields, and those of the element types."""
    messages = caffe2_pb2.DESCRIPTOR.message_types_by_name
    numbers = {name: {f.name: f.number for f in m.fields} for name, m in messages.items()}
    return {**numbers, "types": dict(caffe2_pb2.TensorProto.DataType.items())}


for line in sys.stdin:
    request = json.loads(line)
    try:
        action = {"build": build, "run": run, "schema": schema}[request.pop("action")]
        answer = {"result": action(**request)}
    except Exception as error:
        answer = {"error": str(error)[:1000]}
    print(json.dumps(answer), flush=True)
