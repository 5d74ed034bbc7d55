"""Labels that are numbers, dictionaries or repeated end up at the right classes."""

import csv
import json

import coremltools as ct
import pytest

import pippin
from cli import pippin as command
from small_onnx import save_model

FOLDERS = sorted(str(number) for number in range(1, 13))
INDICES = {name: index for index, name in enumerate(FOLDERS)}


def written_labels(folder, labels, count):
    model = save_model(folder / "m.onnx", f"(float[1,{count}] x) => (y) {{ y = Neg(x) }}")
    pippin.convert(model, folder / "m.mlmodel", labels=labels)
    classifier = ct.utils.load_spec(str(folder / "m.mlmodel")).neuralNetworkClassifier
    return [str(x) for x in getattr(classifier, classifier.WhichOneof("ClassLabels")).vector]


NUMBERS = {
    "class_to_idx.json": json.dumps(INDICES),
    "config.json": json.dumps({"label2id": INDICES}),
    "by_index.json": json.dumps(dict(enumerate(FOLDERS))),
    "literal.txt": repr(INDICES),
    "header.csv": "name,id\n" + "".join(f"{n},{i}\n" for n, i in INDICES.items()),
    "bare.csv": "".join(f"{n},{i}\n" for n, i in INDICES.items()),
    "lines.txt": "".join(f"{n} {i}\n" for n, i in INDICES.items()),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_names_that_are_numbers(name, tmp_path):
    (tmp_path / name).write_text(NUMBERS[name])
    assert written_labels(tmp_path, tmp_path / name, 12) == FOLDERS


@pytest.mark.parametrize(
    "labels",
    [
        INDICES,
        dict(reversed(list(enumerate(FOLDERS)))),
        {str(index): name for name, index in INDICES.items()},
    ],
)
def test_a_python_dictionary(labels, tmp_path):
    assert written_labels(tmp_path, labels, 12) == FOLDERS


@pytest.mark.parametrize("labels", [{0: "a", 2: "b"}, {"a": "b", "c": "d"}, {"a", "b"}])
def test_python_labels_without_an_order(labels, tmp_path):
    with pytest.raises(pippin.BadInputError, match="labels"):
        written_labels(tmp_path, labels, 2)


def test_an_alphabet_has_a_blank_and_a_space(tmp_path):
    alphabet = ["", " ", "a"]
    (tmp_path / "l.json").write_text(json.dumps(alphabet))
    assert written_labels(tmp_path, tmp_path / "l.json", 3) == alphabet
    assert written_labels(tmp_path, alphabet, 3) == alphabet


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_what_pythons_csv_module_writes(delimiter, tmp_path):
    names = ['5" disk', 'say "a", "b"', "two\nlines", "a;b|c", '"']
    with (tmp_path / "l.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "name"), *enumerate(names)])
    assert written_labels(tmp_path, tmp_path / "l.csv", 5) == names


def test_classes_of_one_name_stay_apart(tmp_path):
    got = written_labels(tmp_path, ["crane", "crane (2)", "crane", "crane"], 4)
    assert got == ["crane", "crane (2)", "crane (3)", "crane (4)"]


def test_the_form_is_named(tmp_path):
    model = save_model(tmp_path / "m.onnx", "(float[1,2] x) => (y) { y = Neg(x) }")
    (tmp_path / "l.txt").write_text("1 dog\n0 cat\n")
    done = command("convert", model, "-o", tmp_path / "m.mlmodel", "--labels", tmp_path / "l.txt")
    assert "lines that start with a number: 2 labels, from 'cat' to 'dog'" in done.stderr
