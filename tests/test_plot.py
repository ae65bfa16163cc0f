import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from kentroid import KMeans, plot


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn(ax):
    """The rows' places, the centers' places and the rows' colors."""
    ax.figure.canvas.draw()
    rows, centers = ax.collections
    return np.asarray(rows.get_offsets()), np.asarray(centers.get_offsets()), rows.get_facecolors()


def test_two_columns_are_drawn_as_they_are_under_their_names(five_blobs):
    frame = pd.DataFrame(five_blobs, columns=[r"$\cost_$", "age"])
    model = KMeans(5, random_state=0).fit(frame)
    ax = plot.clusters(model, frame)
    rows, centers, colors = drawn(ax)
    assert_array_equal(rows, five_blobs)
    assert_array_equal(centers, model.cluster_centers_)
    assert len(np.unique(colors, axis=0)) == len(np.unique(np.c_[colors, model.labels_], axis=0)) == 5
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(frame.columns)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_wider_rows_and_their_centers_share_one_projection(blobs, form):
    model = KMeans(3, random_state=0).fit(blobs)
    ax = plot.clusters(model, form(blobs))
    rows, centers, _ = drawn(ax)
    assert_allclose(centers, [rows[model.labels_ == c].mean(0) for c in range(3)], atol=1e-9)
    assert ax.get_xlabel().startswith("component 1")


def test_one_column_runs_along_the_x_axis(blobs):
    model = KMeans(2).fit(blobs[:, :1])
    rows, centers, _ = drawn(plot.clusters(model, blobs[:, :1]))
    assert_array_equal(rows[:, 0], blobs[:, 0])
    assert_array_equal(centers[:, 0], model.cluster_centers_[:, 0])


def test_many_rows_are_sampled_with_their_given_labels(blobs):
    ax = plot.clusters(KMeans(3).fit(blobs), blobs, labels=np.zeros(300, int), max_rows=40)
    rows, _, colors = drawn(ax)
    assert len(rows) == 40
    assert len(np.unique(colors, axis=0)) == 1
    assert ax.get_title() == "3 clusters, 40 of 300 rows"
