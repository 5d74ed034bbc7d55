"""The manual's commands run, on tiny models under the names that it uses, and its links hold."""

import json
import re
import shlex
import shutil
import sys
import wave

import numpy as np
import onnx
import pytest
from PIL import Image
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

import tflite_models
import tiny_decoders
import tiny_models
from cli import ROOT, pippin
from core_ai import needs_core_ai
from small_onnx import save_model

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
# Other tests run the commands of these: tests/decoders, tests/steps and tests/pytorch.
TESTED_ELSEWHERE = {"language-models.md", "steps.md", "pytorch.md"}
# An export stands in for a name on the Hub, whose own path needs PyTorch.
EXPORT_OF = {
    "hf:timm/resnet18.a1_in1k": ["vit", "--task", "auto"],
    "hf:facebook/wav2vec2-base-960h": ["wav2vec2", "--task", "auto", "--dim", "t=1600..480000"],
}
CLASSES = ["cat", "cup", "spoon"]
random = np.random.default_rng(0)


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text().replace("\\\n", ""), re.DOTALL)
    lines = re.findall(r"^pippin (.*)", "".join(blocks), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def weights(*shape):
    return np.float32(random.normal(0, shape[0] ** -0.5, shape))


def write_json(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def save_classifier(path, port="input", side=32):
    graph = f"""(float[1,3,{side},{side}] {port}) => (float[1,3] logits) {{
        cells = AveragePool<kernel_shape=[8,8], strides=[8,8]>({port})
        row = Flatten(cells)
        ["/conv1/Conv"] wide = Gemm(row, first) logits = MatMul(wide, second) }}"""
    return save_model(path, graph, first=weights(3 * (side // 8) ** 2, 64), second=weights(64, 3))


def save_exports(folder):
    """As Optimum writes them."""
    detector = """(float[n,3,h,w] pixel_values) => (float[n,3,4] logits, float[n,3,4] boxes) {
        cells = GlobalAveragePool(pixel_values) queries = Squeeze(cells, last)
        logits = MatMul(queries, classes) raw = MatMul(queries, corners) boxes = Sigmoid(raw) }"""
    labels = {"id2label": dict(enumerate(CLASSES))}
    for name, kind in (("vit", "ImageClassification"), ("detr", "ObjectDetection")):
        config = {"architectures": [f"TinyFor{kind}"], "model_type": name}
        write_json(folder / name / "config.json", config | labels)
        write_json(
            folder / name / "preprocessor_config.json", {"image_mean": 0.5, "image_std": 0.2}
        )
    save_classifier(folder / "vit/model.onnx")
    heads = {"classes": 4 * weights(1, 4), "corners": weights(1, 4)}
    save_model(folder / "detr/model.onnx", detector, last=np.int64([3]), **heads)

    stages = [("Transformer", ""), ("Pooling", "1_Pooling")]
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": p} for kind, p in stages]
    write_json(folder / "minilm/modules.json", modules)
    write_json(folder / "minilm/1_Pooling/config.json", {"pooling_mode_mean_tokens": True})
    tiny_models.save(folder / "minilm/onnx/model.onnx", tiny_models.EMBEDDER)
    tiny_models.save(folder / "bert.onnx", tiny_models.EMBEDDER)
    tiny_decoders.save(folder / "smollm/model.onnx", tiny_decoders.fused())
    write_json(folder / "smollm/config.json", {"max_position_embeddings": 24})
    tiny_decoders.save_tokenizer(folder / "smollm", ["?", *map(str, range(1, tiny_decoders.WORDS))])


def save_speech_export(folder):
    write_json(folder / "config.json", {"architectures": ["TinyForCTC"], "pad_token_id": 0})
    write_json(folder / "preprocessor_config.json", {"sampling_rate": 16000})
    write_json(folder / "vocab.json", {"<pad>": 0, "|": 1, "A": 2, "B": 3})
    graph = """(float[n,t] input_values) => (float[n,frames,4] logits) {
        line = Unsqueeze(input_values, second) letters = Conv<strides=[320]>(line, filters)
        logits = Transpose<perm=[0,2,1]>(letters) }"""
    save_model(folder / "model.onnx", graph, second=np.int64([1]), filters=weights(4, 1, 400))


def save_forest(path):
    rows = weights(40, 4)
    forest = RandomForestClassifier(3, random_state=0).fit(rows, rows.argmax(1))
    onnx.save(to_onnx(forest, rows[:1]), path)
    np.savez(path.with_name("rows.npz"), X=rows)


def save_tflite(folder):
    graph = tflite_models.Graph()
    graph.returning(graph.op("NEG", [graph.input(weights(1, 8), name="tokens")]))
    shutil.move(graph.save(folder), folder / "model.tflite")


def save_samples(folder):
    (folder / "photos").mkdir()
    (folder / "samples").mkdir()
    for number in range(8):
        coarse = Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8))
        coarse.resize((64, 48)).save(folder / f"photos/{number}.jpg")
        pixels = np.float32(coarse.resize((32, 32))).transpose(2, 0, 1)[None]
        np.savez(folder / f"samples/{number}.npz", input=pixels / 255)
    for name in ("cat.jpg", "table.jpg"):
        shutil.copy(folder / "photos/0.jpg", folder / name)
    with wave.open(str(folder / "talk.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(np.int16(random.normal(0, 3000, 4000)).tobytes())
    (folder / "imagenet.txt").write_text("\n".join(CLASSES))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    save_exports(folder)
    save_speech_export(folder / "wav2vec2")
    save_samples(folder)
    save_forest(folder / "forest.onnx")
    save_tflite(folder)
    for name in ("resnet", "face", "net", "model"):
        save_classifier(folder / f"{name}.onnx")
    style = "(float[1,3,32,32] photo) => (float[1,3,32,32] painted) { painted = Sigmoid(photo) }"
    save_model(folder / "style.onnx", style)
    denoiser = "(float[1,2048] noisy) => (float[1,2048] clean) { clean = Tanh(noisy) }"
    save_model(folder / "denoiser.onnx", denoiser)
    squeezenet = save_classifier(folder / "squeezenet.onnx", port="data", side=227)
    pippin("convert", squeezenet, "-o", folder / "squeezenet.caffe2")
    return folder


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=needs_core_ai if page.name == "coreai.md" else ())
        for page in sorted(PAGES)
        if commands_of(page) and page.name not in TESTED_ELSEWHERE
    ],
)
def test_commands(page, files, tmp_path, monkeypatch):
    monkeypatch.setenv("PIPPIN_PYTHON", sys.executable)
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    for words in commands_of(page):
        command, source, *rest = words
        assert pippin(command, *EXPORT_OF.get(source, [source]), *rest).stdout


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
