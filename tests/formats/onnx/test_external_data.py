"""Nothing but a model's own weights gets from its external data into an output."""

import numpy as np
import onnx
import pytest

import pippin
from cli import assert_close
from small_onnx import checked_run, ort_run, save_model

SECRET = b"no part of any model " * 20
WEIGHTS = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) / 4096
X = np.ones((1, 64), np.float32)
GRAPHS = {
    "initializer": "(float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }",
    "branch": """(float[1,64] x) => (float[1,64] y) {
        yes = Constant<value = bool {1}>()
        y = If(yes) <
            then_branch = a () => (float[1,64] p) {
                w = Constant<value = float {0}>()
                p = MatMul(x, w)
            },
            else_branch = b () => (float[1,64] q) { q = Identity(x) }>
    }""",
}


def point_into(tensor, location, offset, shape):
    tensor.CopyFrom(onnx.TensorProto(name=tensor.name, dims=shape, data_type=1, data_location=1))
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value=str(offset))


def save_between_secrets(folder, kind="initializer"):
    (folder / "data").mkdir(parents=True)
    (folder / "data/w").write_bytes(SECRET + WEIGHTS.tobytes() + SECRET)
    model = onnx.load(save_model(folder / "m.onnx", GRAPHS[kind]))
    if kind == "initializer":
        tensor = model.graph.initializer.add(name="w")
    else:
        tensor = model.graph.node[1].attribute[0].g.node[0].attribute[0].t
    point_into(tensor, "data/w", len(SECRET), WEIGHTS.shape)
    point_into(model.graph.initializer.add(name="unread"), "data/w", 0, [len(SECRET) // 4])
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize("kind", GRAPHS)
def test_only_used_bytes_are_copied(kind, tmp_path):
    source = save_between_secrets(tmp_path / "source", kind)
    pippin.convert(source, tmp_path / "out.onnx", post="softmax")
    assert (tmp_path / "out.onnx.data").read_bytes() == WEIGHTS.tobytes()
    shares = np.exp(X @ WEIGHTS - 32)
    assert_close(checked_run(tmp_path / "out.onnx", X)[0], shares / shares.sum())


@pytest.mark.parametrize("link", ["data", "data/w"])
@pytest.mark.parametrize("output", ["out.onnx", "out.mlpackage"])
def test_a_link_out_of_the_folder(link, output, tmp_path):
    source = save_between_secrets(tmp_path / "source")
    (source.parent / link).symlink_to((source.parent / link).rename(tmp_path / "source-other"))
    with pytest.raises(Exception, match="escapes model directory"):
        ort_run(source, X)
    with pytest.raises(pippin.BadInputError, match="out of the model's folder"):
        pippin.convert(source, tmp_path / output)
