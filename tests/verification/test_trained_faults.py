"""Faults in trained models: `verify` must catch those that spoil the task on real data.

The data are scikit-learn's handwritten digits and its diabetes study, in their natural units.
"""

import warnings

import numpy as np
import pytest
from sklearn import datasets, neural_network

import pippin
from small_onnx import ort_run, save_model

BODY = "c = Sub(x, mean) s = Div(c, spread) a = Gemm(s, w0, b0) h = Relu(a) l = Gemm(h, w1, b1)"
HARM = 0.1


def changed_labels(want, got):
    return np.mean(want.argmax(1) != got.argmax(1))


def relative_error(want, got):
    return np.std(got - want) / np.std(want) + abs(np.mean(got - want)) / np.std(want)


TASKS = {
    "digits": (
        lambda: datasets.load_digits(return_X_y=True),
        neural_network.MLPClassifier,
        "Softmax",
        changed_labels,
    ),
    "diabetes": (
        lambda: datasets.load_diabetes(return_X_y=True, scaled=False),
        neural_network.MLPRegressor,
        "Identity",
        relative_error,
    ),
}


def trained(features, targets, kind):
    mean, spread = features.mean(0), features.std(0) + 1
    network = kind((48,), learning_rate_init=0.02, max_iter=60, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        network.fit((features - mean) / spread, targets)
    arrays = [mean, spread, *network.coefs_, *network.intercepts_]
    return dict(
        zip(["mean", "spread", "w0", "w1", "b0", "b1"], map(np.float32, arrays), strict=True)
    )


def faults_in(weights, rng):
    for name, array in weights.items():
        yield f"{name} rolled", {name: np.roll(array, 1, 0)}
        yield f"{name} halved", {name: array / 2}
        for row in rng.choice(len(array), min(len(array), 8), replace=False):
            changed = array.copy()
            changed[row] = 4 * abs(array).max()
            yield f"{name} with a wrong row {row}", {name: changed}


@pytest.mark.parametrize("task", TASKS)
def test_harmful_faults_are_caught(task, tmp_path):
    load, kind, head, harm = TASKS[task]
    features, targets = load()
    weights, x = trained(features, targets, kind), np.float32(features[:200])
    graph = f"(float[n,{x.shape[1]}] x) => (float[n,m] y) {{ {BODY} y = {head}(l) }}"
    source = save_model(tmp_path / "m.onnx", graph, **weights)
    (want,) = ort_run(source, x)

    def verdicts(model):
        """At the default flags on seeded inputs, and with int8 weights on real ones."""
        for options, inputs in ({}, ()), ({"weights": "int8"}, {"x": x}):
            try:
                done = pippin.convert(model, tmp_path / "m.mlpackage", dims={"n": 200}, **options)
            except pippin.VerificationError as error:
                done = error.conversion
            yield pippin.verify(source, done.path, inputs=inputs).passed

    assert list(verdicts(source)) == [True, True]
    missed, harmful = [], 0
    for description, change in faults_in(weights, np.random.default_rng(0)):
        mutant = save_model(tmp_path / "mutant.onnx", graph, **weights | change)
        if harm(want, *ort_run(mutant, x)) >= HARM:
            harmful += 1
            missed += [description] * sum(verdicts(mutant))
    assert harmful >= 8 and missed == []
