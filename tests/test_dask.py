import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

import kentroid
from kentroid.dask import KMeans

X = make_blobs(6000, 10, centers=12, cluster_std=4, random_state=0)[0].astype(np.float32)
GIVEN = {"n_clusters": 12, "init": X[:12], "max_iter": 6}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    options |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def cluster(client):
    with client.as_current(), dask.config.set(scheduler="distributed"):
        yield client


def assert_same_bits(model, expected):
    assert model.cluster_centers_.dtype == expected.cluster_centers_.dtype
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert (model.inertia_, model.n_iter_) == (expected.inertia_, expected.n_iter_)
    assert isinstance(model.labels_, da.Array)
    assert_array_equal(model.labels_.compute(), np.asarray(expected.labels_))


def test_given_centers_give_the_single_machine_bits_on_any_blocks(cluster):
    ordered, kept = X[X[:, 0].argsort()], X[:, 1] > X[:, 1].mean()
    uneven = da.from_array(X, chunks=((0, 1, 4000, 0, 1999, 0), (3, 7)))
    unknown = da.from_array(X, chunks=500)[da.from_array(kept, chunks=500)]
    for rows, blocks in [(ordered, da.from_array(ordered, chunks=1000)), (X, uneven), (X[kept], unknown)]:
        assert_same_bits(KMeans(**GIVEN).fit(blocks), kentroid.KMeans(**GIVEN).fit(rows))
    assert np.isnan(unknown.shape[0])


def test_a_worker_killed_during_the_fit_changes_nothing(cluster, monkeypatch):
    make_pass, answer, passes = kentroid.dask._pass, kentroid.dask._answer, []
    before = set(cluster.run(os.getpid).values())
    victim = min(before)

    def die(*args):
        if os.getpid() == victim:
            os.kill(victim, signal.SIGKILL)
        return answer(*args)

    def pass_that_kills(*args):
        passes.append(args)
        monkeypatch.setattr(kentroid.dask, "_answer", die if len(passes) == 4 else answer)
        return make_pass(*args)

    monkeypatch.setattr(kentroid.dask, "_pass", pass_that_kills)
    assert_same_bits(KMeans(**GIVEN).fit(da.from_array(X, chunks=250) + 0), kentroid.KMeans(**GIVEN).fit(X))
    cluster.wait_for_workers(2, timeout=120)
    assert len(passes) > 4
    assert victim not in cluster.run(os.getpid).values()


def test_the_default_fit_is_as_good_as_on_one_machine_and_keeps_a_rare_group(cluster):
    rows = make_blobs(150_000, 6, centers=9, cluster_std=2, random_state=1)[0]
    rows = rows[rows[:, 0].argsort()]
    rows[70_000:70_004] += 2000
    model = KMeans(10, random_state=0).fit(da.from_array(rows, chunks=20_000))
    assert model.inertia_ <= 1.002 * kentroid.KMeans(10, random_state=0).fit(rows).inertia_
    assert np.bincount(model.labels_.compute())[-1] == 4
    with dask.config.set(scheduler="threads"):
        assert_same_bits(KMeans(10, random_state=0).fit(da.from_array(rows, chunks=70_001)), model)


def test_a_frame_keeps_its_names_and_takes_weights(cluster):
    frame = pd.DataFrame(X, columns=list("abcdefghij")).assign(w=np.arange(len(X)) % 3 / 2)
    lazy, frame = (f[f.a > 0] for f in (dd.from_pandas(frame, npartitions=5), frame))
    model = KMeans(**GIVEN).fit(lazy.drop(columns="w"), sample_weight=lazy.w)
    assert_same_bits(model, kentroid.KMeans(**GIVEN).fit(frame.drop(columns="w"), sample_weight=frame.w))
    assert "".join(model.feature_names_in_) == "abcdefghij"
    assert model.score(lazy.drop(columns="w"), sample_weight=lazy.w) == pytest.approx(-model.inertia_)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(lazy)


@pytest.mark.parametrize("extras", [{"metric": "cosine"}, {"fixed_centers": X[20:22]}])
@pytest.mark.parametrize("weights", [2.5, np.arange(len(X)) % 4])
def test_variants_and_weights_in_memory_work_without_a_cluster(extras, weights):
    blocks = da.from_array(X, chunks=((100, 0, 5900), -1))
    expected = kentroid.KMeans(**GIVEN, **extras).fit(X, sample_weight=weights)
    assert_same_bits(KMeans(**GIVEN, **extras).fit(blocks, sample_weight=weights), expected)


def test_results_are_lazy_and_equal_those_in_memory(tmp_path):
    def fail(block):
        raise AssertionError("computed")

    model, blocks = KMeans(**GIVEN).fit(da.from_array(X, chunks=2000)), da.from_array(X, chunks=((0, 10, 5990), -1))
    unreadable = blocks.map_blocks(fail, meta=X[:0])
    assert (model.predict(unreadable).shape, model.transform(unreadable).shape) == ((6000,), (6000, 12))
    labels, distances = model.predict(blocks), model.transform(blocks)
    assert model.score(blocks) == pytest.approx(model.score(X))
    model.save(tmp_path / "model")
    copies = kentroid.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    model.cluster_centers_ += 1
    for copy in copies:
        assert_array_equal(labels.compute(), copy.predict(X), strict=True)
        assert_array_equal(distances.compute(), copy.transform(X), strict=True)


def test_bad_input_is_refused_by_name():
    rows = X.copy()
    rows[4321, 2] = np.nan
    blocks, holed = da.from_array(X, chunks=1000), da.from_array(rows, chunks=1000)
    text = dd.from_pandas(pd.DataFrame({"x": [1, 2], "name": ["a", "b"]}))
    missing = dd.from_pandas(pd.DataFrame({"x": pd.array([1, None, 3], "Int64")}))
    for call, message in [
        (lambda: KMeans(2).fit(holed), "NaN at row 4321, column 2"),
        (lambda: KMeans(2).fit(X).predict(holed).compute(), "block 4.*NaN at row 321"),
        (lambda: KMeans(2).fit(blocks, sample_weight=1 - 2 * (np.arange(6000) == 2500)), "weight of row 2500"),
        (lambda: KMeans(2).fit(blocks, sample_weight=[1, 2]), "sample_weight.shape"),
        (lambda: KMeans(2).fit(blocks[:, 0]), "2D Dask array"),
        (lambda: KMeans(2).fit(blocks[:0]), "n_samples=0"),
        (lambda: KMeans(2).fit(text), "not numbers: .'name'"),
        (lambda: KMeans(2).fit(missing), "NaN at row 1"),
        (lambda: KMeans(2, size_max=4000).fit(blocks), "size limits"),
        (lambda: KMeans(0).fit(blocks), "n_clusters"),
        (lambda: KMeans(2).fit(X).predict(blocks[:, :3]), "3 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        KMeans(2).predict(blocks)
