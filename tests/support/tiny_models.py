"""Language models of a few kilobytes, with the interfaces that Optimum gives them."""

import json

import numpy as np

from small_onnx import ort_run, save_model

WORDS, WIDTH = 96, 32
PAST = 'float[batch,1,past,32] "past_key_values.0.decoder.key"'
CROSS = 'float[batch,1,heard,32] "past_key_values.0.encoder.key"'
PRESENT = 'float[batch,1,total,32] "present.0.decoder.key"'

# The mask grows as Hugging Face's older one does: zeros for the past, and then a triangle.
SELF_ATTENTION = """
    before = Shape<start=2, end=3>("past_key_values.0.decoder.key")
    count = Shape<start=1>(input_ids)
    end = Add(before, count) place = Slice(places, before, end) word = Gather(table, input_ids)
    sum = Add(word, place) x = Unsqueeze(sum, second) new = MatMul(x, wk)
    "present.0.decoder.key" = Concat<axis=2>("past_key_values.0.decoder.key", new)
    turned = Transpose<perm=[0,1,3,2]>("present.0.decoder.key") scores = MatMul(x, turned)
    square = Concat<axis=0>(count, count) lows = Expand(low, square) triangle = Trilu(lows, one)
    wide = Concat<axis=0>(count, before) seen = Expand(nothing, wide)
    causal = Concat<axis=1>(seen, triangle) ordered = Add(scores, causal)"""
READ_OUT = """shares = Softmax(masked) mixed = MatMul(shares, "present.0.decoder.key")
    own = Add(mixed, x)"""
LOGITS = "flat = Squeeze(last, second) logits = MatMul(flat, table_turned)"

DECODER = f"""(int64[batch,now] input_ids, int64[batch,total] attention_mask,
               int64[batch,now] position_ids, {PAST}) => (float[batch,now,96] logits, {PRESENT}) {{
    {SELF_ATTENTION} counted = Cast<to=9>(attention_mask) bias = Where(counted, nothing, low)
    rows = Unsqueeze(bias, middle) masked = Add(ordered, rows) {READ_OUT}
    angle = Gather(places, position_ids) lifted = Unsqueeze(angle, second) last = Add(own, lifted)
    {LOGITS} }}"""
ENCODER = """(float[batch,80,frames] input_features) => (float[batch,heard,32] last_hidden_state) {
    rows = Transpose<perm=[0,2,1]>(input_features) sums = MatMul(rows, bands)
    last_hidden_state = Tanh(sums) }"""
PICTURE_ENCODER = """(float[batch,3,16,16] pixel_values) => (float[batch,4,32] last_hidden_state) {
    maps = Conv<strides=[8,8]>(pixel_values, patches) lines = Reshape(maps, four_rows)
    last_hidden_state = Transpose<perm=[0,2,1]>(lines) }"""
FIRST_STEP = """(int64[batch,now] input_ids, float[batch,heard,32] encoder_hidden_states)
    => (float[batch,1,heard,32] "present.0.encoder.key") {
    keys = MatMul(encoder_hidden_states, wc) "present.0.encoder.key" = Unsqueeze(keys, second) }"""
LATER_STEP = f"""({CROSS}, {PAST}, int64[batch,now] input_ids)
    => (float[batch,now,96] logits, {PRESENT}) {{
    {SELF_ATTENTION} masked = Identity(ordered) {READ_OUT}
    across = Transpose<perm=[0,1,3,2]>("past_key_values.0.encoder.key")
    likeness = MatMul(own, across)
    attention = Softmax(likeness) context = MatMul(attention, "past_key_values.0.encoder.key")
    last = Add(own, context) {LOGITS} }}"""
TEXT_ENCODER = """(int64[batch,heard] input_ids, int64[batch,heard] attention_mask)
    => (float[batch,heard,32] last_hidden_state) {
    word = Gather(table, input_ids) turned = Transpose<perm=[0,2,1]>(word)
    scores = MatMul(word, turned) real = Cast<to=9>(attention_mask) bias = Where(real, nothing, low)
    rows = Unsqueeze(bias, second) masked = Add(scores, rows) shares = Softmax(masked)
    mixed = MatMul(shares, word) last_hidden_state = MatMul(mixed, wk) }"""
MASKED_STEP = LATER_STEP.replace(
    "input_ids)", "input_ids, int64[batch,heard] encoder_attention_mask)", 1
).replace(
    "attention = Softmax(likeness)",
    """real = Cast<to=9>(encoder_attention_mask) bias = Where(real, nothing, low)
    rows = Unsqueeze(bias, middle) shown = Add(likeness, rows) attention = Softmax(shown)""",
)
EMBEDDER = """(int64[batch,sequence_length] input_ids, int64[batch,sequence_length] attention_mask)
    => (float[batch,sequence_length,32] last_hidden_state) {
    count = Shape<start=1>(input_ids) place = Slice(places, start, count)
    word = Gather(table, input_ids) x = Add(word, place) last_hidden_state = MatMul(x, wk) }"""


def save(path, graph):
    rng = np.random.default_rng(0)
    shapes = {
        "table": (WORDS, WIDTH),
        "places": (512, WIDTH),
        "wk": (WIDTH, WIDTH),
        "wc": (WIDTH, WIDTH),
        "bands": (80, WIDTH),
    }
    weights = {n: rng.normal(scale=0.3, size=s).astype(np.float32) for n, s in shapes.items()}
    weights |= {"table_turned": rng.normal(size=(WIDTH, WORDS)).astype(np.float32)}
    weights |= {"segments": rng.normal(size=(2, WIDTH)).astype(np.float32)}
    weights |= {"patches": rng.normal(size=(WIDTH, 3, 8, 8)).astype(np.float32) / 8}
    weights |= {"four_rows": np.int64([0, WIDTH, 4])}
    weights |= {"low": np.float32(-1e9), "nothing": np.float32(0), "one": np.int64(1)}
    weights |= {"start": np.int64([0]), "second": np.int64([1]), "middle": np.int64([1, 2])}
    words = graph.replace("(", " ").replace(")", " ").replace(",", " ").split()
    path.parent.mkdir(exist_ok=True)
    return save_model(path, graph, **{n: np.asarray(w) for n, w in weights.items() if n in words})


def save_encoder_decoder(folder):
    save(folder / "encoder_model.onnx", ENCODER)
    save(folder / "decoder_model.onnx", FIRST_STEP)
    save(folder / "decoder_with_past_model.onnx", LATER_STEP)
    return folder


def save_captioner(folder):
    """Its pixels are scaled from -1 to 1, and its text starts with the token 3."""
    save(save_encoder_decoder(folder) / "encoder_model.onnx", PICTURE_ENCODER)
    settings = {
        "config": {"architectures": ["VisionEncoderDecoderModel"]},
        "generation_config": {"decoder_start_token_id": 3},
        "preprocessor_config": {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "size": 16},
    }
    for name, entries in settings.items():
        (folder / f"{name}.json").write_text(json.dumps(entries))
    return folder


def save_translator(folder):
    save(folder / "encoder_model.onnx", TEXT_ENCODER)
    save(folder / "decoder_model.onnx", FIRST_STEP)
    save(folder / "decoder_with_past_model.onnx", MASKED_STEP)
    return folder


NO_PAST = np.zeros((1, 1, 0, WIDTH), np.float32)


def decoder_logits(path, ids):
    """onnxruntime's, for a whole text at once."""
    ids = np.int64([ids])
    return ort_run(path, ids, np.ones_like(ids), np.arange(ids.size)[None], NO_PAST)[0]


def translator_logits(folder, features, ids):
    (encoded,) = ort_run(folder / "encoder_model.onnx", features)
    (cross,) = ort_run(folder / "decoder_model.onnx", np.int64([[0]]), encoded)
    return ort_run(folder / "decoder_with_past_model.onnx", cross, NO_PAST, np.int64([ids]))[0]


def answer_logits(folder, question, ids):
    """Of a translator, for a question without padding."""
    mask = np.ones((1, len(question)), np.int64)
    (encoded,) = ort_run(folder / "encoder_model.onnx", np.int64([question]), mask)
    (cross,) = ort_run(folder / "decoder_model.onnx", np.int64([[0]]), encoded)
    step = folder / "decoder_with_past_model.onnx"
    return ort_run(step, cross, NO_PAST, np.int64([ids]), mask)[0]


def greedy(logits_of, prompt, count):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(logits_of(ids)[0, -1].argmax()))
    return ids[len(prompt) :]
