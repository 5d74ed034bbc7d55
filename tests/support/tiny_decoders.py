"""Small decoders in the forms that exporters write, and what onnxruntime makes of a text."""

import json

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser

WORDS, WIDTH = 50, 32

FUSED_PORTS = """int64[batch,now] ids, int64[batch,total] attention_mask,
    float[batch,1,past,depth] past_k, float[batch,1,past,depth] past_v"""
FUSED_RESULTS = """float[batch,now,50] logits,
    float[batch,1,total,depth] k, float[batch,1,total,depth] v"""
LENGTHS = """count = ReduceSum(attention_mask, one) last = Sub(count, one)
    lengths = Cast<to=6>(last) sizes = Shape<start=1>(attention_mask) size = Squeeze(sizes)
    total = Cast<to=6>(size) embedded = Gather(table, ids)"""


def fused(before="x = Identity(embedded)", ports="", results="", settings="", sinks=""):
    """As onnxruntime-genai's builder writes one. `before` makes x of `embedded`."""
    return f"""({FUSED_PORTS}{ports}) => ({FUSED_RESULTS}{results}) {{ {LENGTHS} {before}
        new = MatMul(x, narrow)
        y, k, v = com.microsoft.GroupQueryAttention
            <num_heads=2, kv_num_heads=1, do_rotary=1{settings}>
            (x, new, new, past_k, past_v, lengths, total, cos, sin{sinks})
        sum = Add(x, y) logits = MatMul(sum, head) }}"""


def spelled(
    now="now", mask="hidden = Greater(seen, rows)", before="x = Identity(embedded)", **more
):
    """As torch writes one. `mask` makes `hidden`, and `after` makes `out` of `sum`."""
    return f"""(int64[1,{now}] ids, float[1,1,past,32] past_k{more.get("ports", "")})
        => (float[1,{now},50] logits, float[1,1,all,32] k{more.get("results", "")}) {{
        embedded = Gather(table, ids) {before} q = Unsqueeze(x, one)
        new = MatMul(q, square) k = Concat<axis=2>(past_k, new)
        held = Shape<start=2, end=3>(past_k) first = Squeeze(held)
        whole = Shape<start=2, end=3>(k) end = Squeeze(whole)
        places = Range(first, end, step) rows = Unsqueeze(places, one) seen = Range(zero, end, step)
        {mask} bias = Where(hidden, lowest, nothing)
        turned = Transpose<perm=[0,1,3,2]>(k) product = MatMul(q, turned)
        scaled = Mul(product, tenth)
        scores = Add(scaled, bias) shares = Softmax(scores) mixed = MatMul(shares, k)
        y = Squeeze(mixed, one) sum = Add(x, y) {more.get("after", "out = Identity(sum)")}
        logits = MatMul(out, head) }}"""


def _layer(i, bias, heavy):
    """Two heads of queries share one of keys and values, which is repeated for them."""
    text = f"""wide{i} = MatMul(x{i}, layer_{i}) heads{i} = Reshape(wide{i}, by_head)
        q{i} = Transpose<perm=[0,2,1,3]>(heads{i})
        """
    for cache, origin in {f"k{i}": f"x{i}", f"v{i}": f"wide{i}"}.items():
        text += f"""rows_{cache} = MatMul({origin}, narrow)
            new_{cache} = Unsqueeze(rows_{cache}, one)
            {cache} = Concat<axis=2>(past_{cache}, new_{cache})
            once_{cache} = Unsqueeze({cache}, two)
            twice_{cache} = Expand(once_{cache}, repeats) all_{cache} = Reshape(twice_{cache}, both)
            """
    feed = f"big{i} = MatMul(sum{i}, up_{i}) on{i} = Tanh(big{i}) out{i} = MatMul(on{i}, down_{i})"
    return f"""{text} turned{i} = Transpose<perm=[0,1,3,2]>(all_k{i})
        small{i} = Mul(turned{i}, tenth)
        product{i} = MatMul(q{i}, small{i}) scores{i} = Add(product{i}, {bias})
        shares{i} = Softmax(scores{i}) blind{i} = IsNaN(shares{i})
        safe{i} = Where(blind{i}, nothing, shares{i}) mixed{i} = MatMul(safe{i}, all_v{i})
        back{i} = Transpose<perm=[0,2,1,3]>(mixed{i}) y{i} = Reshape(back{i}, merged)
        sum{i} = Add(x{i}, y{i}) {feed if heavy else f"out{i} = Identity(sum{i})"}
        x{i + 1} = Tanh(out{i})"""


def layered(count, windowed=(), now="now", heavy=False):
    """As torch writes scaled_dot_product_attention. A `windowed` layer sees three positions."""
    caches = [f"{kind}{i}" for i in range(count) for kind in "kv"]
    pasts = ", ".join(f"float[1,1,past,16] past_{name}" for name in caches)
    presents = ", ".join(f"float[1,1,all,16] {name}" for name in caches)
    layers = " ".join(_layer(i, "near" if i in windowed else "causal", heavy) for i in range(count))
    return f"""(int64[1,{now}] ids, {pasts}) => (float[1,{now},50] logits, {presents}) {{
        embedded = Gather(table, ids) x0 = Identity(embedded)
        held = Shape<start=2, end=3>(past_k0) first = Squeeze(held)
        given = Shape<start=1, end=2>(x0) count = Squeeze(given) end = Add(first, count)
        places = Range(first, end, step) rows = Unsqueeze(places, one) seen = Range(zero, end, step)
        later = Greater(seen, rows) causal = Where(later, lowest, nothing)
        age = Sub(rows, seen) old = GreaterOrEqual(age, three) near = Where(old, lowest, causal)
        {layers} logits = MatMul(x{count}, head) }}"""


def _constants():
    rng = np.random.default_rng(0)
    shapes = {"narrow": (32, 16), "square": (32, 32), "head": (32, 50), "router": (32, 3)}
    shapes |= {f"layer_{index}": (32, 32) for index in range(12)}
    floats = {name: rng.normal(size=shape) / 6 for name, shape in shapes.items()}
    angles = np.outer(np.arange(48), 0.5 ** np.arange(8))
    floats |= {"table": rng.normal(size=(WORDS, WIDTH)), "kernel": rng.normal(size=(32, 1, 3)) / 2}
    floats |= {f"up_{index}": rng.normal(size=(32, 1024)) / 6 for index in range(6)}
    floats |= {f"down_{index}": rng.normal(size=(1024, 32)) / 32 for index in range(6)}
    floats |= {"cos": np.cos(angles), "sin": np.sin(angles), "sinks": [1, -1], "off_on": [0, 1]}
    floats |= {"lowest": -1e9, "nothing": 0, "tenth": 0.1}
    floats |= {"up": rng.normal(size=(32, 256)) / 6, "down": rng.normal(size=(256, 32)) / 16}
    integers = {"zero": 0, "step": 1, "second": 2, "three": 3, "one": [1], "two": [2], "front": [0]}
    integers |= {"back": [-2], "far": [2**62], "flat": [-1, 32], "halves": [1, 1]}
    integers |= {"by_head": [1, -1, 2, 16], "repeats": [1, 1, 2, 1, 1], "both": [1, 2, -1, 16]}
    integers |= {"merged": [1, -1, 32]}
    return {k: np.float32(v) for k, v in floats.items()} | {
        k: np.int64(v) for k, v in integers.items()
    }


def save(path, graph):
    header = '<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1]>'
    model = parser.parse_model(f"{header} model {graph}")
    used = {name for node in model.graph.node for name in node.input}
    for name, array in _constants().items():
        if name in used:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def save_tokenizer(folder, words):
    vocabulary = {word: number for number, word in enumerate(words)}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"}
    whole = {"version": "1.0", "model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}}
    (folder / "tokenizer.json").write_text(json.dumps(whole | {"added_tokens": []}))


def with_attribute(path, op, name, value):
    model = onnx.load(path)
    node = next(node for node in model.graph.node if node.op_type == op)
    node.attribute.append(helper.make_attribute(name, value))
    onnx.save(model, path)


def logits_of(path, ids):
    """[positions, words], a token at a time. Each `past_NAME` is the last call's `NAME`."""
    session = onnxruntime.InferenceSession(path)
    free = {"batch": 1, "past": 0, "depth": 16}
    held = {
        port.name: np.zeros([free.get(size, size) for size in port.shape], np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past_")
    }
    rows = []
    for place, token in enumerate(ids):
        feeds = held | {"ids": np.int64([[token]])}
        if any(port.name == "attention_mask" for port in session.get_inputs()):
            feeds["attention_mask"] = np.ones((1, place + 1), np.int64)
        logits, *states = session.run(["logits", *(name[5:] for name in held)], feeds)
        held = dict(zip(held, states, strict=True))
        rows.append(logits[0, 0])
    return np.stack(rows)


def greedy(path, prompt, count):
    text = list(prompt)
    for _ in range(count):
        text.append(int(logits_of(path, text)[-1].argmax()))
    return text[len(prompt) :]


CONVOLUTION = {
    "before": """columns = Transpose<perm=[0,2,1]>(embedded)
        history = Concat<axis=2>(past_conv, columns) conv = Slice(history, back, far, two)
        filtered = Conv<group=32>(history, kernel) x = Transpose<perm=[0,2,1]>(filtered)""",
    "ports": ", float[1,32,2] past_conv",
    "results": ", float[1,32,2] conv",
}
