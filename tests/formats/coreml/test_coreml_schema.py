"""Our Core ML field numbers, against the descriptors in coremltools."""

import re

import pytest
from coremltools import proto

from cli import ROOT

SOURCE = ROOT / "src/formats/coreml"
CLASSICAL = """GLMClassifier GLMRegressor SVM TreeEnsemble Scaler Imputer Normalizer OneHotEncoder
    CategoricalMapping DictVectorizer FeatureVectorizer ArrayFeatureExtractor DataStructures"""
HEADERS = {
    "container/schema.h": "Model FeatureTypes DataStructures NonMaximumSuppression",
    "program/schema.h": "MIL",
    "network/schema.h": "NeuralNetwork",
    "network/schema_nd.h": "NeuralNetwork",
    "classical/schema.h": CLASSICAL,
}


def plain(name):
    return name.replace("_", "").lower()


def numbers_by_message(modules):
    """A message's fields and the values of its enums. The first of two namesakes wins."""
    found = {}

    def add(scope, messages, enums):
        for enum in enums:
            values = {plain(value.name): value.number for value in enum.values}
            found.setdefault(plain(enum.name), values)
            scope.update(values)
        for message in messages:
            numbers = {plain(field.name): field.number for field in message.fields}
            found.setdefault(plain(message.name), numbers)
            add(numbers, message.nested_types, message.enum_types)

    for module in modules.split():
        file = getattr(proto, f"{module}_pb2").DESCRIPTOR
        add({}, file.message_types_by_name.values(), file.enum_types_by_name.values())
    return found


@pytest.mark.parametrize("header", HEADERS)
def test_field_numbers(header):
    known = numbers_by_message(HEADERS[header])
    text = (SOURCE / header).read_text()
    messages = re.findall(r"namespace (\w+) \{\n((?:constexpr int .*\n)+)\}", text)
    assert len(messages) > 15
    for message, body in messages:
        stem = plain(message)
        names = (f"{stem}layerparams", stem, f"{stem}params", f"neuralnetwork{stem}")
        theirs = next(known[name] for name in names if name in known)
        ours = {plain(name): int(number) for name, number in re.findall(r"k(\w+) = (\d+)", body)}
        assert ours == {name: theirs.get(name) for name in ours}, message


def test_layer_types():
    rows = re.findall(r'\{"(\w+)", (\d+), k', (SOURCE / "network/layers.cc").read_text())
    layer = proto.NeuralNetwork_pb2.NeuralNetworkLayer.DESCRIPTOR.oneofs_by_name["layer"]
    assert {name: int(number) for name, number in rows} == {f.name: f.number for f in layer.fields}


def test_every_layer_has_an_importer():
    sources = "".join(path.read_text() for path in (SOURCE / "network/read").glob("*.cc"))
    layer = proto.NeuralNetwork_pb2.NeuralNetworkLayer.DESCRIPTOR.oneofs_by_name["layer"]
    assert [field.name for field in layer.fields if f'"{field.name}"' not in sources] == []
