"""Every form of input gives the plain array's result, and bad input gives a clear error."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from kentroid import BisectingKMeans, KMeans, MiniBatchKMeans, kmeans_plusplus

NAMES = ["a", "b", "c", "d"]
each_estimator = pytest.mark.parametrize("Estimator", [KMeans, MiniBatchKMeans, BisectingKMeans])


def split_and_shuffled(X):
    """Compressed rows whose entries are each stored as two halves, in falling order of column."""
    n, d = X.shape
    columns = np.tile(np.arange(d)[::-1], 2 * n)
    return sparse.csr_array((np.tile(X[:, ::-1] / 2, 2).ravel(), columns, 2 * d * np.arange(n + 1)), shape=X.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "int64": lambda X: X.astype(np.int64),
    "uint8": lambda X: X.astype(np.uint8),
    "float16": lambda X: X.astype(np.float16),
    "objects": lambda X: X.astype(object),
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "pandas, mixed types": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "uint8"}),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES),
    "csr array": sparse.csr_array,
    "csr matrix": sparse.csr_matrix,
    "csc array": sparse.csc_array,
    "csc matrix of bytes": lambda X: sparse.csc_matrix(X.astype(np.uint8)),
    "coo array": sparse.coo_array,
    "csr, not canonical": split_and_shuffled,
}


@each_estimator
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_arrays_result(Estimator, form, blobs):
    X = blobs.round()
    given = FORMS[form](X)
    expected, model = Estimator(3, random_state=0).fit(X), Estimator(3, random_state=0).fit(given)
    assert model.cluster_centers_.dtype == np.float64
    assert_allclose(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.predict(given), expected.labels_)
    assert_allclose(model.transform(given), expected.transform(X))
    assert model.score(given) == pytest.approx(-expected.inertia_)


def test_sparse_input_is_not_tidied_in_place(blobs):
    X = split_and_shuffled(blobs)
    before = X.data.copy(), X.indices.copy()
    KMeans(3).fit(X)
    assert_array_equal(X.data, before[0])
    assert_array_equal(X.indices, before[1])


def test_sparse_input_too_large_to_be_dense():
    n, d = 100_000, 1_000_000
    X = sparse.csr_array((np.ones(n), np.arange(n) % 2 * (d - 1), np.arange(n + 1)), shape=(n, d))
    model = KMeans(2, random_state=0).fit(X)
    assert model.inertia_ == 0
    assert_array_equal(model.labels_ == model.labels_[0], np.arange(n) % 2 == 0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.uint8])
def test_numpy_makes_no_copy_of_a_memory_map(dtype, tmp_path):
    X = np.random.default_rng(0).integers(0, 200, (20_000, 50)).astype(dtype)
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    expected = KMeans(3, random_state=0, max_iter=2).fit(X).labels_
    tracemalloc.start()
    labels = KMeans(3, random_state=0, max_iter=2).fit(mapped).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert_array_equal(labels, expected)


@each_estimator
@pytest.mark.parametrize("form", ["pandas", "polars"])
def test_a_frames_column_names_are_kept_and_checked(Estimator, form, blobs):
    frame = FORMS[form](blobs)
    model = Estimator(3).fit(frame)
    assert model.feature_names_in_.tolist() == NAMES
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[NAMES[::-1]])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(blobs)
    assert not hasattr(model.fit(blobs), "feature_names_in_")


GOOD = np.arange(12.0).reshape(6, 2)


@each_estimator
@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        (np.empty((0, 2)), None, "0 sample"),
        (np.empty((6, 0)), None, "0 feature"),
        (GOOD[:1], None, "n_samples=1 should be >= n_clusters=2"),
        (GOOD[:, 0], None, "Expected 2D array"),
        ([[1, 2], [3], [4, 5]], None, "inhomogeneous|sequence"),
        ([["1", "two"], ["3", "4"]], None, "two"),
        (np.where(GOOD == 7, -np.inf, GOOD), None, "row 3.*column 1"),
        (sparse.csr_array(np.where(GOOD == 7, np.nan, GOOD)), None, "row 3.*column 1"),
        (pd.DataFrame({"a": [1, 2, 3], "b": pd.array([1, 2, None])}), None, "row 2.*column 1"),
        (np.ma.masked_equal(GOOD, 7), None, "masked"),
        (GOOD, np.zeros(6), "(?i)weight"),
        (GOOD, [1, 1, np.nan, 1, 1, 1], "(?i)weight"),
        (GOOD, np.ones(5), "one weight for each row"),
    ],
)
def test_bad_data_is_refused(Estimator, X, weights, message):
    model = Estimator(2)
    with pytest.raises(ValueError, match=message):
        model.fit(X, sample_weight=weights)
    with pytest.raises(NotFittedError):
        model.predict(GOOD)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_clusters", 0),
        ("n_clusters", 2.0),
        ("init", "best"),
        ("n_init", 0),
        ("max_iter", 10**30),
        ("tol", float("nan")),
        ("random_state", -1),
        ("effort", "high"),
        ("metric", "manhattan"),
        ("size_max", 0),
        ("n_threads", 0),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"The '{name}' parameter of KMeans must be"):
        KMeans(**{"n_clusters": 2, name: value}).fit(GOOD)


def test_bad_seeding_arguments_are_named():
    with pytest.raises(ValueError, match="'n_local_trials' parameter of kmeans_plusplus"):
        kmeans_plusplus(GOOD, 2, n_local_trials=0)


@each_estimator
@pytest.mark.parametrize("method", ["predict", "transform", "score"])
def test_new_rows_are_checked_too(Estimator, method):
    use = getattr(Estimator(2).fit(GOOD), method)
    with pytest.raises(ValueError, match="X has 3 features"):
        use(np.ones((4, 3)))
    with pytest.raises(ValueError, match=r"row 1.*column 0"):
        use(np.array([[0, 0], [np.nan, 0]]))
