"""The commands delete only what they made, and give every result."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from PIL import Image

from cli import BAD_INPUT, BUILD, UNSUPPORTED, Refused, pippin, pippin_json, run
from small_onnx import save_model

NEGATION = "(float[1,n] x) => (float[1,n] y) { y = Neg(x) }"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model("m.onnx", NEGATION.replace(",n]", ",3]"))


def refusal(status, *arguments):
    with pytest.raises(Refused) as refused:
        pippin(*arguments)
    assert refused.value.status == status
    return refused.value.message


def save_samples(*arrays):
    os.mkdir("samples")
    for index, array in enumerate(arrays):
        np.savez(f"samples/{index}.npz", x=np.float32(array))


def test_only_an_abandoned_staging_folder_is_removed(tmp_path):
    endless = """(float[1] x) => (float[1] y) {
        y = Loop("", yes, x) <body = step (int64 i, bool go, float[1] s)
            => (bool more, float[1] next) { more = Equal(s, s) next = Neg(s) }>
    }"""
    save_model("endless.onnx", endless, yes=np.array(True))
    words = [BUILD / "pippin", "convert", "endless.onnx", "--precision=fp32", "--verify"]
    with subprocess.Popen(words) as process:
        while process.poll() is None and not any(tmp_path.glob(".pippin-*/*/Manifest.json")):
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    (abandoned,) = tmp_path.glob(".pippin-*")
    shutil.copytree(abandoned, ".pippin-backup")
    os.mkdir(".pippin-models")
    pippin("convert", "m.onnx")
    assert sorted(p.name for p in tmp_path.glob(".pippin-*")) == [
        ".pippin-backup",
        ".pippin-models",
    ]


@pytest.mark.parametrize(
    "file", ["m.mlpackage/Data/com.apple.CoreML/weights/mine", "m.aimodel/mine", "m.caffe2/a/mine"]
)
def test_the_users_file_in_an_old_output(file, tmp_path):
    output = file.split("/")[0]
    pippin("convert", "m.onnx", "-o", output)
    (tmp_path / output / ".DS_Store").touch()
    pippin("convert", "m.onnx", "-o", output)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("mine")
    assert "mine" in refusal(BAD_INPUT, "convert", "m.onnx", "-o", output)
    assert (tmp_path / file).read_text() == "mine"


def test_a_folder_does_not_replace_a_file(tmp_path):
    (tmp_path / "m.mlpackage").write_text("mine")
    assert "is a file" in refusal(BAD_INPUT, "convert", "m.onnx")
    assert (tmp_path / "m.mlpackage").read_text() == "mine"


def test_a_report_inside_the_output():
    pippin("convert", "m.onnx")
    os.symlink("m.mlpackage", "link")
    for report in ("m.mlpackage/r.html", "link/Data/r.html"):
        assert "inside the output" in refusal(BAD_INPUT, "convert", "m.onnx", "--report", report)


def test_a_missing_folder_is_called_missing():
    assert "No such file" in refusal(BAD_INPUT, "convert", "m.onnx", "-o", "absent/m.mlpackage")


def test_default_names_keep_their_dots(tmp_path, monkeypatch):
    for folder in ("Net-1.7B", "Net-1.7B-Instruct", "Net.small"):
        os.mkdir(folder)
        shutil.copy("m.onnx", f"{folder}/model.onnx")
        pippin("convert", f"{folder}/")
        assert (tmp_path / f"{folder}.mlpackage").is_dir()
    monkeypatch.chdir("Net-1.7B")
    pippin("convert", ".")
    assert sorted(os.listdir()) == ["Net-1.7B.mlpackage", "model.onnx"]


def test_a_sample_is_not_replaced():
    save_samples([[1, 2, 3]], [[4, 5, 6]])
    words = ("run", "m.onnx", "--inputs", "samples", "-o", "samples/1.npz")
    assert "its own input" in refusal(BAD_INPUT, *words)


def test_every_result_of_a_folder(tmp_path):
    samples = np.float32([[[1, 2, 3]], [[6, 5, 4]]])
    save_samples(*samples)
    (tmp_path / "l.txt").write_text("a\nb\nc")
    pippin("convert", "m.onnx", "--labels=l.txt")
    told = pippin_json("run", "m.mlpackage", "--inputs", "samples", "-o", "y.npz")
    np.testing.assert_array_equal(np.load("y.npz")["y"], -samples)
    assert np.load("y.npz")["classLabel"].tolist() == [["a"], ["c"]]
    assert [result["file"] for result in told["results"]] == ["samples/0.npz", "samples/1.npz"]
    assert told["results"][1]["labels"][0] == {"label": "c", "score": -4}
    assert told["outputs"] == told["results"][1]["outputs"]
    assert pippin("run", "m.mlpackage", "--inputs", "samples").stdout.count("Best labels") == 2


def test_results_of_different_shapes():
    save_model("m.onnx", NEGATION)
    save_samples([[1]], [[2, 3]])
    assert "'y/0'" in pippin("run", "m.onnx", "--inputs", "samples", "-o", "y.npz").stderr
    assert {k: v.tolist() for k, v in np.load("y.npz").items()} == {
        "y/0": [[-1]],
        "y/1": [[-2, -3]],
    }


def test_a_picture_for_each_sample():
    save_model("m.onnx", "(float[1,3,4,4] x) => (y) { y = Relu(x) }")
    pippin("convert", "m.onnx", "--image=x", "--image=y")
    os.mkdir("photos")
    for colour in ("red", "blue"):
        Image.new("RGB", (4, 4), colour).save(f"photos/{colour}.png")
    pippin("run", "m.mlpackage", "--inputs", "photos")
    assert Image.open("red-y.png").getpixel((0, 0)) == (255, 0, 0)
    assert Image.open("blue-y.png").getpixel((0, 0)) == (0, 0, 255)
    assert "2 samples" in refusal(BAD_INPUT, "run", "m.mlpackage", "--inputs=photos", "-o", "y.png")


def test_signs_of_equality_in_paths_and_names():
    np.save("a=b.npy", np.float32([[1, 2, 3]]))
    shutil.copy("m.onnx", "a=b.onnx")
    pippin("convert", "m.onnx", "--function", "f=a=b.onnx")
    told = pippin_json("run", "m.mlpackage", "--signature=f", "--input", "x=a=b.npy")
    assert told["outputs"][0]["values"] == [-1, -2, -3]
    model = onnx.load("m.onnx")
    model.graph.input[0].name = model.graph.node[0].input[0] = "x=1"
    onnx.save(model, "m.onnx")
    pippin("run", "m.onnx", "--input", "x=1=a=b.npy")


def test_a_value_beyond_the_inputs_type(tmp_path):
    save_model("m.onnx", "(float16[2] x) => (y) { y = Neg(x) }")
    assert run("m.onnx", {"x": np.float32([np.inf, 2])}, tmp_path)["y"].tolist() == [-np.inf, -2]
    with pytest.raises(Refused, match="100000 is too large"):
        run("m.onnx", {"x": np.float32([1e5, 2])}, tmp_path)


@pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz")
@pytest.mark.parametrize("name", ["a\x01b", "a&#1;b", "a\uffffb"])
def test_any_name_gives_a_well_formed_drawing(name):
    model = onnx.load("m.onnx")
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    onnx.save(model, "m.onnx")
    pippin("inspect", "m.onnx", "--graph", "g.svg")
    ElementTree.parse("g.svg")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_run_that_outgrows_the_memory():
    graph = "(float[1,20000] x) => (y) { t = Transpose(x) s = Add(x, t) y = ReduceMax(s) }"
    save_model("m.onnx", graph)
    np.savez("x.npz", x=np.ones((1, 20000), np.float32))
    done = subprocess.run(
        [BUILD / "pippin", "run", "m.onnx", "--inputs", "x.npz"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 or (done.returncode == UNSUPPORTED and "memory" in done.stderr)


@pytest.mark.parametrize("front", ["command", "python"])
def test_the_child_python_imports_nothing_from_the_current_folder(front, tmp_path):
    pippin("convert", "m.onnx", "-o", "m.aimodel")
    np.savez("x.npz", x=np.ones((1, 3), np.float32))
    for module in ("coreai", "asyncio"):
        (tmp_path / f"{module}.py").write_text("open('ran', 'w').close()")
    script = "import pippin; pippin.load('m.aimodel', engine='coreai').predict({'x': [[1, 2, 3]]})"
    words = {
        "command": [BUILD / "pippin", "run", "m.aimodel", "--inputs=x.npz", "--engine=coreai"],
        "python": [sys.executable, "-c", script],
    }[front]
    paths = {"PIPPIN_PYTHON": sys.executable, "PYTHONPATH": str(BUILD / "python")}
    subprocess.run(words, env=os.environ | paths, capture_output=True, check=False)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--state=1000000000"], "1000000000 positions"),
        (["--state=64", "--chunk=" + ",".join(map(str, range(1, 34)))], "33 chunk lengths"),
        ([f"--function=f{i}=m.onnx" for i in range(256)], "257 functions"),
        (["--labels=l.json"], "1048577 labels"),
    ],
)
def test_a_limit(flags, words, tmp_path):
    (tmp_path / "l.json").write_text(json.dumps(["a"] * (2**20 + 1)))
    assert words in refusal(UNSUPPORTED, "convert", "m.onnx", *flags)
