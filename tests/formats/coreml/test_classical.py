"""ONNX-ML sources against onnxruntime, and coremltools' own files against scikit-learn."""

import coremltools as ct
import lightgbm
import numpy as np
import onnx
import onnxmltools
import pytest
import xgboost
from coremltools.models import datatypes, feature_vectorizer
from onnx import helper, parser
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import apple  # noqa: F401
from cli import Refused, assert_close, pippin, pippin_json, run
from small_onnx import ort_run

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 4)).astype(np.float32)
X[:, 3] = RANDOM.integers(0, 3, len(X))
REAL = X @ [1, -2, 0.5, 1] + RANDOM.normal(size=len(X))
TWO = np.where(REAL > 1, 5, 2)
THREE = np.array(["ant", "bee", "cow"])[np.digitize(REAL, [0, 2])]
GAPS = np.where(RANDOM.random(X.shape) < 0.2, np.float32("nan"), X)
FEW = {"n_estimators": 5, "random_state": 0}


def scaled(model):
    return make_pipeline(preprocessing.StandardScaler(), model)


def encoded(model):
    return make_pipeline(
        make_column_transformer((preprocessing.OneHotEncoder(), [3]), remainder="passthrough"),
        model,
    )


# The estimator, what it learns, and the last of the Core ML models that it must become.
ESTIMATORS = {
    "tree": (tree.DecisionTreeClassifier(), THREE, "treeEnsembleClassifier"),
    "forest_of_two": (ensemble.RandomForestClassifier(**FEW), TWO, "treeEnsembleClassifier"),
    "boosting": (ensemble.GradientBoostingClassifier(**FEW), THREE, "treeEnsembleClassifier"),
    "boosting_of_two": (ensemble.GradientBoostingClassifier(**FEW), TWO, "treeEnsembleClassifier"),
    "forest_regressor": (ensemble.RandomForestRegressor(**FEW), REAL, "treeEnsembleRegressor"),
    "logistic_of_two": (linear_model.LogisticRegression(multi_class="ovr"), TWO, "glmClassifier"),
    "one_vs_rest": (
        scaled(linear_model.LogisticRegression(multi_class="ovr")),
        THREE,
        "glmClassifier",
    ),
    "ridge": (
        make_pipeline(preprocessing.Normalizer(), linear_model.Ridge()),
        REAL,
        "glmRegressor",
    ),
    "svc": (scaled(svm.SVC(probability=True, gamma=0.3)), THREE, "supportVectorClassifier"),
    "svc_of_two": (
        svm.SVC(kernel="poly", probability=True, gamma=0.3, coef0=1),
        TWO,
        "supportVectorClassifier",
    ),
    "svc_votes": (svm.SVC(kernel="linear"), THREE, "supportVectorClassifier"),
    "svr": (svm.SVR(kernel="sigmoid", gamma=0.05, coef0=0.1), REAL, "supportVectorRegressor"),
}
BEYOND_COREMLTOOLS = {
    "multinomial": (linear_model.LogisticRegression(), THREE, "glmClassifier"),
    "linear_svc": (svm.LinearSVC(), THREE, "neuralNetworkClassifier"),
    "two_targets": (linear_model.Ridge(), np.stack([REAL, -REAL], 1), "featureVectorizer"),
    "perceptron": (scaled(MLPClassifier((5,), max_iter=20)), THREE, "neuralNetworkClassifier"),
    "binarised": (
        make_pipeline(preprocessing.Binarizer(), tree.DecisionTreeRegressor()),
        REAL,
        "treeEnsembleRegressor",
    ),
    "one_hot": (encoded(linear_model.Ridge()), REAL, "glmRegressor"),
}


def stages(spec):
    kind = spec.WhichOneof("Type")
    if not kind.startswith("pipeline"):
        return [kind]
    pipeline = spec.pipeline if kind == "pipeline" else getattr(spec, kind).pipeline
    return [stage for model in pipeline.models for stage in stages(model)]


def as_array(result):
    """A list of maps becomes the rows of their values."""
    return np.array([list(row.values()) for row in result]) if isinstance(result, list) else result


def assert_outputs(model, feeds, expected, folder):
    for got, want in zip(run(model, feeds, folder).values(), expected, strict=True):
        assert_close(got.squeeze(), as_array(want).squeeze())


def check_conversion(model, feeds, folder, *flags, suffix="mlmodel"):
    """The source and its conversion both agree with onnxruntime. Gives the specification."""
    source, written = folder / "model.onnx", folder / f"model.{suffix}"
    onnx.save(model, source)
    expected = ort_run(source, *feeds.values())
    assert_outputs(source, feeds, expected, folder)
    np.savez(folder / "one.npz", **{name: rows[:1] for name, rows in feeds.items()})
    pippin("convert", source, "-o", written, "--verify", "--inputs", folder / "one.npz", *flags)
    assert_outputs(written, feeds, expected, folder)
    return ct.utils.load_spec(str(written))


@pytest.mark.parametrize("name", ESTIMATORS | BEYOND_COREMLTOOLS)
def test_scikit_learn_through_onnx(name, tmp_path):
    estimator, targets, kind = (ESTIMATORS | BEYOND_COREMLTOOLS)[name]
    model = to_onnx(estimator.fit(X, targets), X[:1], target_opset=17)
    assert stages(check_conversion(model, {"X": X[:40]}, tmp_path, "--precision=fp32"))[-1] == kind


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn_through_coremltools(name, tmp_path):
    estimator, targets, _ = ESTIMATORS[name]
    estimator.fit(X.astype(np.float64), targets)
    ct.converters.sklearn.convert(estimator, [("X", datatypes.Array(4))]).save(
        str(tmp_path / "model.mlmodel")
    )
    expected = [estimator.predict(X[:40])]
    if hasattr(estimator, "predict_proba"):
        expected.append(estimator.predict_proba(X[:40]))
    assert_outputs(tmp_path / "model.mlmodel", {"X": X[:40]}, expected, tmp_path)


def test_an_imputer(tmp_path):
    estimator = make_pipeline(SimpleImputer(), linear_model.Ridge()).fit(GAPS, REAL)
    spec = check_conversion(to_onnx(estimator, X[:1]), {"X": GAPS[:20]}, tmp_path)
    assert stages(spec) == ["imputer", "glmRegressor"]


BOOSTERS = {
    "xgboost": (xgboost.XGBClassifier, xgboost.XGBRegressor, onnxmltools.convert_xgboost, {}),
    "lightgbm": (
        lightgbm.LGBMClassifier,
        lightgbm.LGBMRegressor,
        onnxmltools.convert_lightgbm,
        {"verbose": -1},
    ),
}


@pytest.mark.parametrize("suffix", ["mlmodel", "mlpackage"])
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", BOOSTERS)
def test_boosters_with_missing_values(library, classes, suffix, tmp_path):
    classifier, regressor, export, options = BOOSTERS[library]
    targets = np.digitize(REAL, [0, 2][: classes - 1]) if classes else REAL
    booster = (classifier if classes else regressor)(n_jobs=1, **FEW, **options).fit(GAPS, targets)
    model = export(booster, initial_types=[("X", FloatTensorType([None, 4]))])
    rows = 40 if suffix == "mlmodel" else 1
    spec = check_conversion(model, {"X": GAPS[:rows]}, tmp_path, suffix=suffix)
    assert suffix == "mlpackage" or stages(spec)[0].startswith("treeEnsemble")


def ml_model(graph, version=3):
    header = f'<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": {version}]>'
    return parser.parse_model(f"{header} model {graph}")


def stump(mode, missing, children="[2,0,0]"):
    return ml_model(f"""(float[n,1] x) => (float[n,1] y) {{ y = ai.onnx.ml.TreeEnsembleRegressor<
        n_targets=1, nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_featureids=[0,0,0],
        nodes_modes=["BRANCH_{mode}","LEAF","LEAF"], nodes_values=[0.1,0.0,0.0],
        nodes_truenodeids=[1,0,0], nodes_falsenodeids={children},
        nodes_missing_value_tracks_true=[{missing},0,0], target_treeids=[0,0],
        target_nodeids=[1,2], target_ids=[0,0], target_weights=[1.0,2.0]>(x) }}""")


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
def test_comparisons_are_exact(mode, missing, tmp_path):
    at = np.float32(0.1)
    x = np.float32([[np.nextafter(at, -at)], [at], [np.nextafter(at, 2 * at)], [np.nan]])
    spec = check_conversion(stump(mode, missing), {"x": x}, tmp_path)
    assert spec.treeEnsembleRegressor.treeEnsemble.nodes[0].branchFeatureValue == float(at)


def test_a_dangling_child(tmp_path):
    onnx.save(stump("LEQ", 0, "[9,0,0]"), tmp_path / "model.onnx")
    with pytest.raises(Refused, match="tree 0 has no node 9"):
        pippin("inspect", tmp_path / "model.onnx")


def test_declared_targets_are_limited(tmp_path):
    model = stump("LEQ", 0, "[2,0,0]")
    next(a for a in model.graph.node[0].attribute if a.name == "n_targets").i = 2**30
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(Refused, match="has 1073741824 targets; the limit is 65536"):
        pippin("convert", tmp_path / "model.onnx", "-o", tmp_path / "model.mlmodel")


def test_declared_columns_are_limited(tmp_path):
    inputs = [("x", datatypes.Dictionary(int))]
    spec, _ = feature_vectorizer.create_feature_vectorizer(inputs, "y", {"x": 2**30})
    ct.utils.save_spec(spec, str(tmp_path / "model.mlmodel"))
    with pytest.raises(Refused, match="has 1073741824 columns; the limit is 16777216"):
        pippin("inspect", tmp_path / "model.mlmodel")


WORDS, NUMBERS = np.array([["b"], ["?"], ["a"]]), np.int64([[20], [3], [10]])
ENCODERS = {
    "word_to_number": (
        """(string[n,1] x) => (int64[n,1] y) { y = ai.onnx.ml.LabelEncoder<
            keys_strings=["a","b"], values_int64s=[10,20], default_int64=-4>(x) }""",
        WORDS,
        ["categoricalMapping"],
    ),
    "number_to_word": (
        """(int64[n,1] x) => (string[n,1] y) { y = ai.onnx.ml.CategoryMapper<
            cats_strings=["a","b"], cats_int64s=[10,20], default_string="?">(x) }""",
        NUMBERS,
        ["categoricalMapping"],
    ),
    "one_hot": (
        """(string[n,1] x) => (float[n,1,2] y) { y = ai.onnx.ml.OneHotEncoder<
            cats_strings=["a","b"]>(x) }""",
        WORDS,
        ["oneHotEncoder"],
    ),
    "columns": (
        """(float[n,4] x) => (float[n,6] y) <int64[2] i = {2,0}> {
            m = ai.onnx.ml.Imputer<imputed_value_floats=[7.0], replaced_value_float=1.0>(x)
            e = ai.onnx.ml.ArrayFeatureExtractor(m, i)
            y = ai.onnx.ml.FeatureVectorizer<inputdimensions=[2,4]>(e, m) }""",
        X[:9],
        ["imputer", "arrayFeatureExtractor", "featureVectorizer"],
    ),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_encoders(name, tmp_path):
    graph, x, kinds = ENCODERS[name]
    assert stages(check_conversion(ml_model(graph), {"x": x}, tmp_path)) == kinds


@pytest.mark.parametrize("maker", ["pippin", "coremltools"])
def test_a_dictionary_input(maker, tmp_path):
    rows = [{"b": float(b), "a": float(a), "c": float(c)} for a, b, c in X[:, :3]]
    estimator = make_pipeline(DictVectorizer(), linear_model.Ridge()).fit(rows, REAL)
    written = tmp_path / "model.mlmodel"
    feeds = {"x.keys": np.array(["c", "a"]), "x.values": np.float32([2, -1])}
    expected = [estimator.predict({"c": 2, "a": -1})]
    if maker == "coremltools":
        ct.converters.sklearn.convert(estimator, "x").save(str(written))
    else:
        model = ml_model("""(map(string, float) x) => (float[1,1] y) {
            v = ai.onnx.ml.DictVectorizer<string_vocabulary=["a","b","c"]>(x)
            y = ai.onnx.ml.LinearRegressor(v) }""")
        for name, numbers in (
            ("coefficients", estimator[1].coef_),
            ("intercepts", [estimator[1].intercept_]),
        ):
            model.graph.node[1].attribute.append(helper.make_attribute(name, list(numbers)))
        onnx.save(model, tmp_path / "model.onnx")
        assert_outputs(tmp_path / "model.onnx", feeds, expected, tmp_path)
        pippin("convert", tmp_path / "model.onnx", "-o", written)
    assert_outputs(written, feeds, expected, tmp_path)


def test_a_classifier_has_labels_and_a_sequence_of_maps(tmp_path):
    onnx.save(to_onnx(tree.DecisionTreeClassifier().fit(X, THREE), X[:1]), tmp_path / "model.onnx")
    printed = pippin("inspect", tmp_path / "model.onnx").stdout
    assert "output_label: string[" in printed
    assert "output_probability: sequence<map<string," in printed
    assert pippin_json("inspect", tmp_path / "model.onnx", "--target=ios11.2")["obstacles"] == []
