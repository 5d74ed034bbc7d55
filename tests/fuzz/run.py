"""Fuzzes each reader for so many seconds, from seeds that the project's own models give.

Usage: run.py SECONDS [TARGET...]. What it finds goes to build-sanitize/fuzz/TARGET-*. Once a
finding is mended, keep it in findings/ as TARGET-CAUSE, where the unit tests replay it.
"""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import wave

import numpy as np
from google.protobuf.wrappers_pb2 import BytesValue

import pippin
from cli import ROOT
from onnx_nodes import NAMES, case
from tflite_cases import CASES

TARGETS = ["onnx", "tflite", "program", "network", "coreai", "caffe2"]
TARGETS += ["arrays", "text", "pipeline", "labels", "values"]
TARGETS += ["manifest", "declarations", "sound", "bundle"]
# Each has its extension on the first line.
LABEL_FILES = [
    b".txt\ncat\ndog\n",
    b".txt\n1 dog\n0 cat\n",
    b".txt\nn01440764 tench, Tinca tinca\nn01443537 goldfish\n",
    b".txt\n{0: 'cat', 1: \"dog's\"}",
    b".txt\n" + "cat\r\ndog\r\n".encode("utf-16"),
    b'.csv\nindex,name\n0,"cat, tabby"\n1,dog\n',
    b'.json\n["cat", "dog"]',
    b'.json\n{"id2label": {"0": "cat", "1": "dog"}}',
    b".yaml\nnc: 2\nnames:\n  0: cat\n  1: dog\n",
]
SETTINGS_FILES = [
    (
        "config.json",
        {"architectures": ["ViTForImageClassification"], "id2label": dict(enumerate("abcd"))},
    ),
    ("config.json", {"pretrained_cfg": {"input_size": [1, 16, 16], "mean": [0.5], "std": [0.2]}}),
    (
        "config.json",
        {"architectures": ["GPT2LMHeadModel"], "eos_token_id": [2], "max_position_embeddings": 8},
    ),
    (
        "preprocessor_config.json",
        {
            "image_mean": [0.5],
            "image_std": 0.2,
            "size": 18,
            "do_center_crop": True,
            "crop_size": 16,
        },
    ),
    ("modules.json", [{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]),
    ("model.onnx.json", {"audio": {"sample_rate": 22050}, "phoneme_id_map": {"_": [0]}}),
]
OPTION_VALUES = [b"6.6MB", b"1.5GiB", b"1x3x8..64", b"1x2,1x4", b"-1..1", b"0.5,1/255"]
OPTION_VALUES += [b"int4:block64:asymmetric", b"palette4:group16"]
EXTENSIONS = {"program": "mlpackage", "network": "mlmodel", "coreai": "aimodel", "caffe2": "caffe2"}
EXTENSIONS["bundle"] = "aimodel"
BUNDLE = {"metadata_version": "0.2", "assets": {"main": "in.aimodel"}}
WORK = ROOT / "build-sanitize/fuzz"
LARGEST_SEED = 4096
FLAGS = [
    "-timeout=15",
    "-malloc_limit_mb=1024",
    "-rss_limit_mb=3000",
    # In short child processes, so that a finding does not end the search.
    "-fork=1",
    "-keep_seed=1",
    "-ignore_crashes=1",
    # With this many features, the entropic schedule takes nine tenths of the time.
    "-entropic=0",
    # Most longer runs of changes leave a model that is rejected at once.
    "-mutate_depth=2",
]


def both(first, second):
    """As fields 1 and 2 of a message."""
    message = b""
    for tag, path in ((b"\x0a", first), (b"\x12", second)):
        field = BytesValue(value=path.read_bytes() if path.exists() else b"").SerializeToString()
        message += field and tag + field[1:]
    return message


def converted(path, extension):
    output = WORK / f"seed.{extension}"
    pippin.convert(path, output, precision="fp32")
    if extension == "caffe2":
        return both(output / "predict_net.pb", output / "init_net.pb")
    if extension == "aimodel":
        return (output / "main.mlirb").read_bytes()
    if extension == "mlpackage":
        data = output / "Data/com.apple.CoreML"
        return both(data / "model.mlmodel", data / "weights/weight.bin")
    return output.read_bytes()


def classifier_metadata():
    output, shapes = WORK / "seed.aimodel", ROOT / "examples/shapes.onnx"
    pippin.convert(shapes, output, images={"image": pippin.Image()}, labels=list("abcd"))
    return (output / "metadata.json").read_bytes()


def manifests():
    output, shapes = WORK / "seed.aimodel", ROOT / "examples/shapes.onnx"
    classifier = {"images": {"image": pippin.Image(scale=1 / 255)}, "labels": list("abcd")}
    for options in ({}, classifier | {"fit": "crop:0.875"}, {"outputs": ["hidden"]}):
        pippin.convert(shapes, output, precision="fp32", **options)
        metadata = json.loads((output / "metadata.json").read_text())
        yield metadata["creatorDefinedMetadata"]["com.pippin.manifest"].encode()


def sound_files():
    for channels, width, rate in ((1, 2, 16000), (2, 1, 8000), (2, 3, 44100)):
        file = io.BytesIO()
        with wave.open(file, "wb") as sound:
            sound.setparams((channels, width, rate, 0, "NONE", ""))
            sound.writeframes(bytes(range(240)))
        yield file.getvalue()


def array_files():
    for array in (np.eye(2), np.array(["ab", "c"]), np.ones((2, 3), ">i2", order="F")):
        for save in (np.save, np.savez, np.savez_compressed):
            file = io.BytesIO()
            save(file, array)
            yield file.getvalue()


def seeds(target):
    if target == "arrays":
        yield from array_files()
    elif target == "labels":
        yield from LABEL_FILES
    elif target == "values":
        yield from OPTION_VALUES
    elif target == "manifest":
        yield from manifests()
    elif target == "declarations":
        yield from (f"{name}\n{json.dumps(content)}".encode() for name, content in SETTINGS_FILES)
    elif target == "sound":
        yield from sound_files()
    elif target == "pipeline":
        page = (ROOT / "docs/steps.md").read_text()
        yield from (text.encode() for text in re.findall(r"```json\n(.*?)```", page, re.DOTALL))
        yield from (b"softmax,topk(2)", b"split(sizes=[1,3]),argmax(axis=1,outputs=[a])")
        yield b'{"version": 1, "pre": [{"step": "resize", "size": 16}]}'
    elif target == "tflite":
        yield from (graph.save(WORK).read_bytes() for graph in CASES.values())
    else:
        if target == "coreai":
            yield classifier_metadata()
        if target == "bundle":
            yield json.dumps(BUNDLE).encode()
        for path in (case(name)[0] for name in NAMES if "expanded" not in name):
            with contextlib.suppress(pippin.Error):
                if target == "text":
                    yield pippin.inspect(path, ir=True).json["ir"].encode()
                else:
                    yield (
                        converted(path, EXTENSIONS[target])
                        if target != "onnx"
                        else path.read_bytes()
                    )


def fuzz(target, seconds):
    corpus = WORK / target
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for i, seed in enumerate(seed for seed in seeds(target) if len(seed) <= LARGEST_SEED):
            (corpus / f"seed-{i}").write_bytes(seed)
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={WORK}/{target}-", *FLAGS]
    command = [ROOT / "build-sanitize/fuzzer", *flags, corpus]
    subprocess.run(command, env={**os.environ, "PIPPIN_FUZZ": target}, cwd=WORK)
    return [path for path in WORK.glob(f"{target}-*") if "slow-unit" not in path.name]


if __name__ == "__main__":
    found = [path for target in sys.argv[2:] or TARGETS for path in fuzz(target, sys.argv[1])]
    sys.exit("\n".join(["Findings:", *map(str, found)]) if found else 0)
