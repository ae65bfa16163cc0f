"""Kinds of fault that k-means libraries are known for, each on a small input whose right answer is plain."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from kentroid import KMeans

TWO_PAIRS = np.array([0.0, 1, 10, 11])
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def line(xs, dtype=np.float64):
    """Points along the x axis. The second column keeps them from the solver for one column."""
    return np.stack([xs, np.zeros(len(xs))], axis=1).astype(dtype)


def assert_finds(centers, inertia, X, sample_weight=None, **parameters):
    model = KMeans(len(centers), random_state=0, **parameters).fit(X, sample_weight=sample_weight)
    assert sorted(model.cluster_centers_[:, 0].tolist()) == pytest.approx(centers, rel=1e-12, abs=1e-9)
    assert model.inertia_ == pytest.approx(inertia, rel=1e-6, abs=1e-12)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    ("xs", "dtype", "centers", "inertia"),
    [
        pytest.param(TWO_PAIRS + 1e5, "f4", [100_000.5, 100_010.5], 1, id="float32 far from zero"),
        pytest.param(TWO_PAIRS + 1.7e9, "f8", [1_700_000_000.5, 1_700_000_010.5], 1, id="timestamps"),
        pytest.param([*TWO_PAIRS, *TWO_PAIRS + 1e6], "f4", [0.5, 10.5, 1_000_000.5, 1_000_010.5], 2, id="two scales"),
        pytest.param([-1000.125, -999.875, 999.875, 1000.125], "f4", [-1000, 1000], 1 / 16, id="tight and far apart"),
        pytest.param([500, 900] * 200, "f2", [500, 900], 0, id="sums beyond float16"),
    ],
)
def test_rounding_does_not_reach_the_answer(xs, dtype, centers, inertia):
    assert_finds(centers, inertia, line(xs, dtype))


def test_sums_stay_exact_past_what_float32_can_count():
    assert_finds([2], 40_000_000, np.tile(line([1, 3], np.float32), (20_000_000, 1)))


def test_values_whose_squares_overflow_are_refused():
    with pytest.raises(ValueError, match=r"(?i)large|overflow"):
        KMeans(2).fit(line([-2e200, -1e200, 1e200, 2e200]))


def test_nan_is_refused_with_its_row_and_column():
    X = np.random.default_rng(0).random((500, 20))
    X[437, 13] = np.nan
    with pytest.raises(ValueError, match=r"437.*13"):
        KMeans(2).fit(X)


def test_labels_follow_a_center_that_was_empty():
    assert_finds([10, 20, 30], 0, csr_array(line([10, 20, 30])), init=line([40, 0, 10]), tol=0)


def test_equal_start_centers_part():
    assert_finds([-1, 1], 0, line([-1, -1, 1, 1]), init=line([0, 0]))


def test_identical_rows_give_a_warning_and_finite_centers():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(1\)"):
        model = KMeans(256, random_state=0).fit(np.zeros((300, 8)))
    assert model.inertia_ == 0
    assert np.isfinite(model.cluster_centers_).all()


def test_a_center_that_must_stay_empty_does_not_keep_the_fit_going():
    with pytest.warns(ConvergenceWarning):
        model = KMeans(4, init=line([100, 101, 102, 103]), max_iter=10_000).fit(line([0, 0, 5, 9]))
    assert model.inertia_ == 0
    assert model.n_iter_ < 10


@pytest.mark.parametrize("init", ["k-means++", line([5, -100])], ids=["seeded", "refilled"])
def test_a_row_of_zero_weight_attracts_no_center(init):
    assert_finds([0.5, 10.5], 1, line([*TWO_PAIRS, 1e6]), sample_weight=[1, 1, 1, 1, 0], init=init)


def test_a_negative_weight_is_refused():
    with pytest.raises(ValueError, match=r"(?i)weight"):
        KMeans(2, init=line([0, 10])).fit(line(TWO_PAIRS), sample_weight=[1, -3, 1, 1])


LAYOUTS = {
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "column-major": np.asfortranarray,
    "strided backward": lambda X: X.repeat(2, axis=1)[::-1, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": lambda X: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    "bytes": lambda X: X.astype(np.uint8),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_and_left_alone(layout):
    X = LAYOUTS[layout](line(TWO_PAIRS))
    before = X.tobytes()
    assert_finds([0.5, 10.5], 1, X)
    assert X.tobytes() == before


def test_sparse_indices_may_have_64_bits():
    X = csr_array(line(TWO_PAIRS))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_finds([0.5, 10.5], 1, X)


def test_a_float32_model_labels_a_list():
    model = KMeans(2, random_state=0).fit(line(TWO_PAIRS, np.float32))
    assert_array_equal(model.predict(line(TWO_PAIRS).tolist()), model.labels_)


def test_threads_do_not_change_a_bit():
    grid_with_ties = np.random.default_rng(0).integers(0, 300, (60_000, 5)) * 0.1
    fits = [KMeans(17, random_state=0, n_threads=threads).fit(grid_with_ties) for threads in (1, 2, 3, 8)]
    assert len({fit.cluster_centers_.tobytes() for fit in fits}) == 1


@posix_only
def test_a_forked_child_can_fit(python):
    script = """if True:
        import multiprocessing, numpy, kentroid
        X = numpy.random.default_rng(0).random((200_000, 8))
        def fit():
            return kentroid.KMeans(16, max_iter=5, random_state=0, n_threads=2).fit(X).inertia_
        print(fit())
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(fit))
    """
    parent, child = python("-c", script).split()
    assert parent == child


@posix_only
def test_ctrl_c_from_another_thread_ends_an_endless_fit(python):
    """The timer's thread can only run if the fit releases the GIL."""
    script = """if True:
        import os, signal, threading, numpy, kentroid
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = numpy.random.default_rng(0).random((200_000, 64), numpy.float32)
        endless = kentroid.KMeans(4000, n_init=100_000)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            endless.fit(X)
        except KeyboardInterrupt:
            print("stopped", hasattr(endless, "labels_"), kentroid.KMeans(2).fit(X[:2]).inertia_)
    """
    assert python("-c", script).split() == ["stopped", "False", "0.0"]


def test_clusters_are_numbered_by_size_from_every_seed():
    X, truth = make_blobs([300, 200, 100], centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    for seed in range(30):
        assert_array_equal(KMeans(3, random_state=seed).fit_predict(X), truth)


def test_every_seed_solves_the_five_blobs_alike(five_blobs):
    fits = [KMeans(5, random_state=seed).fit(five_blobs) for seed in range(200)]
    assert_allclose([fit.inertia_ for fit in fits], 205.90150257010833)
    assert all(np.array_equal(fit.labels_, fits[0].labels_) for fit in fits)


def test_two_outliers_mislead_no_seed():
    X = np.vstack([make_blobs(2000, centers=5, random_state=20)[0], [30, 30], [-35, 20]])
    inertias = [KMeans(5, random_state=seed).fit(X).inertia_ for seed in range(200)]
    assert_allclose(inertias, 5888.436146078062, rtol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_each_blob_of_a_ten_by_ten_grid_gets_a_center(seed):
    cells = [(i, j) for i in range(10) for j in range(10)]
    X = make_blobs(5000, centers=10.0 * np.array(cells), cluster_std=1.2, random_state=0)[0]
    centers = KMeans(100, random_state=seed).fit(X).cluster_centers_
    assert sorted((round(x / 10), round(y / 10)) for x, y in centers.tolist()) == cells
