"""Label files in the forms that people have give the labels of a clean list."""

import json

import coremltools as ct
import pytest

import pippin
from small_onnx import save_model

NAMES = ["tench", "great white, shark", "jack-o'-lantern", "犬"]
ORDER = [2, 0, 3, 1]


def lines(pattern, order=ORDER, first=0):
    return "".join(pattern.format(i + first, NAMES[i]) + "\n" for i in order)


def labels_of(folder, name, content, count=4):
    (folder / name).write_text(content)
    model = save_model(folder / "m.onnx", f"(float[1,{count}] x) => (y) {{ y = Neg(x) }}")
    pippin.convert(model, folder / "m.mlmodel", labels=folder / name)
    classifier = ct.utils.load_spec(str(folder / "m.mlmodel")).neuralNetworkClassifier
    return list(classifier.stringClassLabels.vector)


FORMS = {
    "plain.txt": lines("{1}", range(4)),
    "numbered.txt": lines("{0} {1}"),
    "from_one.txt": lines("{0}. {1}", first=1),
    "colons.txt": lines("{0}:{1}"),
    "brackets.txt": lines("[{0}] {1}"),
    "titled.txt": "Classes of my model\n\n" + lines("{0:03}\t{1}"),
    "trailing.txt": lines("{1} {0}"),
    "synsets.txt": lines("n0144076{0} {1}", range(4)),
    "bare.csv": lines('{0},"{1}"'),
    "reals.csv": lines("{0}.0;{1}"),
    "unquoted.csv": lines("{0},{1}"),
    "reversed.csv": lines('"{1}",{0}'),
    "header.csv": "index,mid,display_name\n" + lines('{0},/m/0{0},"{1}"'),
    "sheet.csv": "sep=;\nMy classes;;\n;;\nClass Name;ID;\n" + lines("{1};{0};"),
    "pandas.csv": ",0\n" + lines('{0},"{1}"'),
    "counts.csv": "label,count\n"
    + "".join(f'"{n}",{i + 1}\n' for n, i in zip(NAMES, ORDER, strict=True)),
    "column.csv": "label\n" + lines('"{1}"', range(4)),
    "list.json": json.dumps(NAMES),
    "map.json": json.dumps({i: NAMES[i] for i in ORDER}),
    "inverse.json": json.dumps({NAMES[i]: i for i in ORDER}, indent=2),
    "keras.json": json.dumps({i: [f"n0144076{i}", NAMES[i]] for i in ORDER}),
    "coco.json": json.dumps({"categories": [{"id": i + 1, "name": NAMES[i]} for i in ORDER]}),
    "config.json": json.dumps({"depths": [2, 2], "id2label": dict(enumerate(NAMES))}),
    "dictionary.txt": repr({i: NAMES[i] for i in ORDER}).replace(", 3", ",\n 3"),
    "escapes.py": "names = {0:'tench',1:'great white, shark',2:'jack-o\\'-lantern',3:'\\u72ac',}",
    "list.txt": repr(NAMES),
    "map.yaml": "path: ../data  # root\nnames:\n" + lines("  {0}: {1}"),
    "list.yaml": f"nc: 4\nnames: {NAMES}\n",
    "dashes.txt": lines("- {1}", range(4)),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form(name, tmp_path):
    assert labels_of(tmp_path, name, FORMS[name]) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["20 km/h", "30 km/h", "50 km/h", "stop"],
        ["1 star", "2 stars", "3 stars", "4 stars"],
        ["class 0", "class 1", "class 2", "class 3"],
        ["0-2", "3-9", "10-19", "20-29"],
        ["[PAD]", "[UNK]", "a", "[SEP]"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus", "hen", "ray, skate"],
        ["label", "name", "date", "total"],
        ["0 people", "1 person", "2 people", "3 or more"],
        ["a", " ", "b", "c"],
        ["a", "b", "c", " "],
        ["{", ",", '"', "}"],
    ],
)
def test_labels_that_only_look_like_a_form(names, tmp_path):
    assert labels_of(tmp_path, "labels.txt", "\n".join(names)) == names


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("l.txt", "0 a\n1 b\n3 c\n4 d", "none has the number 2"),
        ("l.txt", "0 a\n1 b\n1 c\n2 d", "'c' has the number 1"),
        ("l.txt", "0 a\n1 b\nc\n3 d", "'c' is not"),
        ("l.csv", "0,a\n1,b\nNA,c\n3,d", "'NA, c' is not"),
        ("l.csv", "0,a,e\n1,b,f\n2,c,g\n3,d,h", "3 columns; add a header"),
        ("l.csv", "id,rank,name\n0,1,a\n1,0,b\n2,2,c\n3,3,d", "number the labels differently"),
        ("l.csv", "name,code\na,1\nb,0\nc,2\nd,3", "'code' may or may not"),
        ("l.json", '{"0": 0, "1": 2, "2": 3, "3": 1}', "either could be the labels"),
        ("l.json", '{"hidden": "relu"}', "none of the keys id2label"),
        ("l.json", '["a", null, "c", "d"]', "entry 1 has no label"),
        ("l.json", '["a", "b",\n "c"', "line 2 is not JSON"),
        ("l.yaml", "names: &a [*a, *a]", "entry 0 has no label"),
    ],
)
def test_a_faulty_or_ambiguous_file(name, content, words, tmp_path):
    with pytest.raises(pippin.BadInputError, match=words):
        labels_of(tmp_path, name, content)


def test_a_python_list_is_taken_as_it_is(tmp_path):
    names = ["0 tench", "1 goldfish"]
    model = save_model(tmp_path / "m.onnx", "(float[1,2] x) => (y) { y = Neg(x) }")
    pippin.convert(model, tmp_path / "m.mlpackage", labels=names)
    answer = pippin.load(tmp_path / "m.mlpackage").predict({"x": [[1.0, 0.0]]})
    assert answer["classLabel"].tolist() == ["1 goldfish"]
