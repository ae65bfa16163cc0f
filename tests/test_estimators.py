"""The estimators among scikit-learn's tools, and the habits that its users bring."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kentroid
from kentroid import BisectingKMeans, KMeans, MiniBatchKMeans

each_estimator = pytest.mark.parametrize("Estimator", [KMeans, MiniBatchKMeans, BisectingKMeans])
NOISE = np.random.default_rng(0).random((400, 3))


@pytest.mark.parametrize("name", ["KMeans", "MiniBatchKMeans", "BisectingKMeans"])
def test_every_parameter_of_scikit_learn_is_here_with_its_default(name):
    theirs = getattr(sklearn.cluster, name)().get_params()
    assert theirs.items() <= getattr(kentroid, name)().get_params().items()


@pytest.mark.parametrize("effort", ["textbook", "auto", "fast", "best"])
@pytest.mark.parametrize("init", ["random", "KMeans++", "farthest"])
def test_labels_and_inertia_are_those_of_direct_subtraction(effort, init):
    weights = np.random.default_rng(1).random(len(NOISE))
    model = KMeans(7, effort=effort, init=init, random_state=0).fit(NOISE, sample_weight=weights)
    squared = ((NOISE[:, None] - model.cluster_centers_) ** 2).sum(2)
    assert model.labels_.dtype == np.int32
    assert_array_equal(model.labels_, squared.argmin(1))
    assert model.inertia_ == pytest.approx(squared.min(1) @ weights)
    assert model.score(NOISE, sample_weight=weights) == pytest.approx(-model.inertia_)
    assert_allclose(model.transform(NOISE), np.sqrt(squared))


@each_estimator
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_get_the_same_labels_one_at_a_time(Estimator, metric, dtype):
    X = NOISE.astype(dtype)
    model = Estimator(20, metric=metric, random_state=0).fit(X)
    assert_array_equal(np.concatenate([model.predict(row[None]) for row in X]), model.labels_)


def test_the_search_improves_on_the_textbook_fit():
    textbook, auto = (KMeans(30, effort=effort, random_state=0).fit(NOISE) for effort in ("textbook", "auto"))
    assert auto.inertia_ < textbook.inertia_


def test_converged_says_whether_max_iter_ended_the_fit():
    assert KMeans(9, random_state=0).fit(NOISE).converged_
    assert not KMeans(9, random_state=0, max_iter=1).fit(NOISE).converged_


def test_random_state_draws_afresh_unless_seeded():
    def draw(random_state):
        return kentroid.kmeans_plusplus(NOISE, 10, random_state=random_state)[1].tolist()

    assert draw(None) != draw(None)
    assert draw(3) == draw(np.int64(3)) != draw(4)
    for make in (np.random.RandomState, np.random.default_rng):
        generator = make(0)
        assert draw(generator) == draw(make(0)) != draw(generator)
    np.random.seed(0)
    first = draw(None)
    np.random.seed(0)
    assert draw(None) == first


def test_a_callable_init_is_called_for_each_start_and_the_best_is_kept(blobs):
    best = KMeans(3, random_state=0).fit(blobs)
    starts = [blobs[:3] * 0.01, best.cluster_centers_, blobs[:3] * 0.02]

    def init(X, k, random_state):
        assert (X.shape, k, type(random_state)) == (blobs.shape, 3, np.random.RandomState)
        return starts.pop()

    assert KMeans(3, init=init, n_init=3, max_iter=1).fit(blobs).inertia_ == pytest.approx(best.inertia_)
    assert not starts


@each_estimator
def test_an_exception_in_a_callable_init_reaches_the_caller(Estimator, blobs):
    with pytest.raises(ZeroDivisionError):
        Estimator(3, init=lambda X, k, random_state: 1 / 0).fit(blobs)


@pytest.mark.parametrize("Estimator", [KMeans, MiniBatchKMeans])
def test_cluster_centers_are_the_truth(Estimator):
    model = Estimator(2).fit([[0, 0], [9, 9]])
    model.cluster_centers_ = [[5, 5], [0, 0], [9, 9]]
    assert model.predict([[1, 1], [8, 8]]).tolist() == [1, 2]
    model.cluster_centers_ = np.array([[0.0, 0], [9, 9]])
    model.cluster_centers_[0] = 8
    assert model.transform([[8, 8]])[0, 0] == 0
    never_fitted = Estimator(2)
    never_fitted.cluster_centers_ = model.cluster_centers_
    assert never_fitted.predict([[10, 10]]).tolist() == [1]


@each_estimator
def test_pickle_and_clone(Estimator):
    model = Estimator(6, random_state=0).fit(NOISE)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(NOISE), model.labels_)
    assert_array_equal(clone(model).fit(NOISE).cluster_centers_, model.cluster_centers_)


def test_grid_search_over_a_pipeline_in_two_processes(blobs):
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    grid = {"kmeans__n_clusters": [2, 3]}
    search = GridSearchCV(pipeline, grid, cv=KFold(2), n_jobs=2, error_score="raise").fit(blobs)
    assert search.best_params_ == {"kmeans__n_clusters": 3}


def test_python_threads_share_one_array_and_get_the_same_bits():
    X = np.random.default_rng(0).random((30_000, 8))
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: KMeans(20, max_iter=5, random_state=0).fit(X), range(4)))
    assert len({fit.cluster_centers_.tobytes() for fit in fits}) == 1


@each_estimator
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(Estimator, library, blobs):
    model = Estimator(2).set_output(transform=library)
    for frame in (model.fit_transform(blobs), model.transform(blobs)):
        assert type(frame).__module__.startswith(library)
        assert list(frame.columns) == [f"{Estimator.__name__.lower()}{i}" for i in range(2)]


@each_estimator
def test_weights_are_routed_through_a_pipeline(Estimator):
    with sklearn.config_context(enable_metadata_routing=True):
        model = Estimator(1).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline("passthrough", model).fit([[0.0], [4.0]], sample_weight=[0, 1])
        assert_allclose(model.cluster_centers_, [[4]])
        assert pipeline.score([[1.0]], sample_weight=[2]) == pytest.approx(-18)


def test_verbose_draws_a_bar_on_a_terminal_and_changes_no_result(capsys, monkeypatch):
    expected = KMeans(20, random_state=0).fit(NOISE).cluster_centers_
    assert capsys.readouterr() == ("", "")
    KMeans(20, random_state=0, verbose=1).fit(NOISE)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert_array_equal(KMeans(20, random_state=0, verbose=1).fit(NOISE).cluster_centers_, expected)
    printed = capsys.readouterr()
    assert "Iteration 0, inertia" in printed.out
    assert "[#" in printed.err
