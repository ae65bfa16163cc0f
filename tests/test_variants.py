"""What goes beyond scikit-learn: the choice of k, cosine, size limits, fixed centers and many problems at once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from kentroid import KMeans, MiniBatchKMeans, choose_k, fit_many

NOISE = np.random.default_rng(0).normal(size=(120, 3))


def test_choose_k_finds_the_five_blobs_and_scores_them_as_scikit_learn_does(five_blobs):
    frame = pd.DataFrame(five_blobs, columns=["x", "y"])
    choice = choose_k(frame, random_state=0)
    assert (choice.k, choice.model.n_clusters, choice.clear_clusters) == (5, 5, True)
    labels = choice.model.predict(frame)
    assert_array_equal(labels, choice.model.labels_)
    expected = [205.90150257, calinski_harabasz_score(frame, labels), silhouette_score(frame, labels)]
    assert_allclose(pd.DataFrame(choice.scores).set_index("k").loc[5], expected, rtol=1e-5)


def test_choose_k_keeps_to_the_given_values_and_plots_them(five_blobs):
    choice = choose_k(five_blobs, np.array([2, 3, 4]), random_state=0)
    assert [score.k for score in choice.scores] == [2, 3, 4]
    curve, mark = choice.plot().axes[0].lines
    assert curve.get_xydata().tolist() == [[score.k, score.inertia] for score in choice.scores]
    assert mark.get_xdata()[0] == choice.k


def test_choose_k_says_when_there_are_no_clusters():
    choice = choose_k(np.random.default_rng(0).random((1000, 2)), random_state=0)
    assert not choice.clear_clusters
    assert str(choice).startswith("No clear clusters.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ks": []}, "no numbers of clusters"),
        ({"ks": [-1]}, "1 or more"),
        ({"ks": [500]}, "120"),
        ({"init": NOISE[:2]}, "init"),
    ],
)
def test_choose_k_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        choose_k(NOISE, **arguments)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_cosine_goes_by_direction_alone(form):
    model = KMeans(5, metric="cosine", random_state=0).fit(form(NOISE))
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    assert_array_equal(model.labels_, (NOISE @ model.cluster_centers_.T).argmax(1))
    stretched = NOISE * 2.0 ** np.arange(-60, 60)[:, None]
    assert_array_equal(model.predict(form(stretched)), model.labels_)
    assert model.predict(form(np.zeros((1, 3)))).tolist() == [0]


def test_equal_sizes_get_the_optimal_assignment():
    model = KMeans(6, size_min=20, size_max=20, random_state=0).fit(NOISE)
    assert np.bincount(model.labels_).tolist() == [20] * 6
    cost_of_each_seat = np.repeat(model.transform(NOISE) ** 2, 20, axis=1)
    assert model.inertia_ == pytest.approx(cost_of_each_seat[linear_sum_assignment(cost_of_each_seat)].sum())


def test_impossible_sizes_are_refused_with_the_arithmetic():
    with pytest.raises(ValueError, match="114"):
        KMeans(6, size_max=19).fit(NOISE)


@pytest.mark.parametrize("init", ["k-means++", [[9, 9]], [[0, 0], [0, 0], [9, 9]]])
def test_fixed_centers_stay_first_and_may_be_empty_without_a_warning(init):
    depots = [[0.5, 0.5], [-90, -90]]
    model = KMeans(3, init=init, fixed_centers=depots).fit([[0, 0], [0, 1], [10, 10], [10, 12]])
    assert model.cluster_centers_.tolist() == [*depots, [10, 11]]
    assert model.labels_.tolist() == [0, 0, 2, 2]


def test_fit_many_gives_what_separate_fits_give():
    arrays = [NOISE, NOISE[:50, :2].astype(np.float32), csr_array(NOISE), pd.DataFrame(NOISE, columns=list("abc"))]
    weights = [None, np.arange(50), None, 2]
    models = fit_many(arrays, 4, sample_weights=weights, random_state=3)
    for model, X, weight in zip(models, arrays, weights, strict=True):
        alone = KMeans(4, random_state=3).fit(X, sample_weight=weight)
        assert model.cluster_centers_.tobytes() == alone.cluster_centers_.tobytes()
        assert model.inertia_ == alone.inertia_
        assert_array_equal(model.predict(X), alone.labels_)
    assert fit_many([], 4) == []


@pytest.mark.parametrize("bad", [NOISE[:3], NOISE * np.nan], ids=["too few rows", "NaN"])
def test_fit_many_names_the_array_at_fault(bad):
    with pytest.raises(ValueError, match=r"(array|problem) 2"):
        fit_many([NOISE, NOISE, bad], 4)


def test_partial_fit_keeps_running_means_and_can_start_from_assigned_centers():
    model = MiniBatchKMeans(2, compute_labels=False, reassignment_ratio=0)
    model.cluster_centers_ = np.array([[0.0], [100.0]])
    model.partial_fit([[2], [90]]).partial_fit([[6]], sample_weight=[3])
    assert model.cluster_centers_.tolist() == [[5], [90]]
    assert model.n_steps_ == 2
    assert not hasattr(model, "labels_")
