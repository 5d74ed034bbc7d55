"""Pippin's field numbers and operator codes against LiteRT's own schema."""

import inspect
import re

import pytest
from ai_edge_litert import schema_py_generated as schema

from cli import ROOT
from tflite_cases import CASES, HASHTABLES

READER = ROOT / "src/formats/tflite/read"
SLOT_TYPES = {
    **dict.fromkeys(("byte", "kEnum", "kEnumFromOne"), "Int8"),
    **dict.fromkeys(("int", "kInt"), "Int32"),
    **dict.fromkeys(("bool", "kBool"), "Bool"),
    **{"ubyte": "Uint8", "uint": "Uint32", "ulong": "Uint64", "kFloat": "Float32"},
    "kLong": "Int64",
}


def assert_field(table, number, name, kind, default=None):
    adder = getattr(schema, f"{table}Add{name.title().replace('_', '')}")
    found = re.search(r"Prepend(\w+)Slot\((\d+), .*, ([-\d.]+)\)", inspect.getsource(adder))
    assert (found[1], int(found[2])) == (SLOT_TYPES.get(kind, "UOffsetTRelative"), number), name
    assert default is None or float(found[3]) == default, name


def test_tables():
    text = (READER / "tflite_model.fbs").read_text()
    unions = dict(re.findall(r"union (\w+) \{(.*?)\}", text))
    for union, members in unions.items():
        for tag, member in enumerate(members.split(","), 1):
            assert getattr(getattr(schema, union), member.strip()) == tag
    for table, body in re.findall(r"table (\w+) \{(.*?)\}", text, re.DOTALL):
        number = 0
        for name, kind, deprecated in re.findall(r"(\w+): (\S+)( \(deprecated\))?;", body):
            number += kind in unions
            if not deprecated:
                assert_field(table, number, name, kind)
            number += 1


def test_options():
    text = (READER / "options.cc").read_text()
    for constant, field in re.findall(r"constexpr OptionField (\w+)(\{.*\});", text):
        text = re.sub(rf"\b{constant}\b", field, text)
    layouts = re.split(r'\{"(\w+Options)", ', text)[1:]
    assert len(layouts) > 80
    for table, body in zip(layouts[::2], layouts[1::2], strict=True):
        second, tag = re.match(r"(\S+ \+ )?(\d+)", body).groups()
        assert getattr(schema.BuiltinOptions2 if second else schema.BuiltinOptions, table) == int(
            tag
        )
        fields = re.findall(r'\{"(\w*)", (k\w+)(?:, (\d+))?\}', body)
        for number, (name, kind, default) in enumerate(fields):
            if kind != "kGap":
                assert_field(table, number, name, kind, int(default or 0))


def test_operator_codes():
    listed = re.search(
        r"kBuiltinNames\[\] = \{(.*?)\};", (READER / "view.cc").read_text(), re.DOTALL
    )
    for code, name in enumerate(re.findall(r'"(\w+)"', listed[1])):
        assert getattr(schema.BuiltinOperator, name) == code


@pytest.fixture(scope="module")
def imported():
    rows = "".join(path.read_text() for path in READER.glob("*.cc"))
    return set(re.findall(r'\{"([A-Z0-9_]+)", \{?read_', rows))


def test_every_builtin_has_a_case(imported):
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    graphs = [*CASES.values(), HASHTABLES]
    covered = {names[kind.builtinCode] for g in graphs for kind in g.model.operatorCodes}
    assert imported - covered == {"MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"}


def test_the_manual_lists_every_builtin(imported):
    assert imported <= set(re.findall(r"\w+", (ROOT / "docs/tflite.md").read_text()))
