"""Model files: between Python sessions, and to and from the command."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError

import kentroid
from kentroid import BisectingKMeans, KMeans, MiniBatchKMeans

NOISE = np.random.default_rng(0).normal(size=(300, 3))
KINDS = {
    "plain": lambda: KMeans(6, random_state=np.int64(1), tol=np.float32(0.5), effort="fast"),
    "cosine": lambda: KMeans(6, metric="cosine"),
    "sizes": lambda: KMeans(6, size_min=50),
    "fixed": lambda: KMeans(6, fixed_centers=[[0.0, 0.0, 1.0]]),
    "mini-batch": lambda: MiniBatchKMeans(6, batch_size=50),
    "mini-batch cosine": lambda: MiniBatchKMeans(6, metric="cosine"),
    "bisecting": lambda: BisectingKMeans(6, bisecting_strategy="largest_cluster"),
    "bisecting cosine": lambda: BisectingKMeans(6, metric="cosine"),
    "bisecting, no split": lambda: BisectingKMeans(1),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.model"


@pytest.fixture
def command(python):
    return lambda *args: python("-m", "kentroid", *args)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_kind_loads_and_predicts_the_same_here_and_in_the_command(kind, dtype, path, command):
    X = NOISE.astype(dtype)
    model = KINDS[kind]().fit(X)
    model.save(path)
    loaded = kentroid.load(path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.cluster_centers_.dtype == dtype
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.predict(csr_array(X)), model.predict(X))
    assert_array_equal(loaded.transform(X), model.transform(X))
    np.save(path.with_name("rows.npy"), X)
    command("predict", path, "rows.npy", "-o", "labels.npy")
    assert_array_equal(np.load(path.with_name("labels.npy")), model.predict(X))


def test_partial_fit_goes_on_from_a_file_or_a_pickle_as_if_never_stopped(path):
    model = MiniBatchKMeans(20, random_state=0).partial_fit(NOISE[:100])
    model.save(path)
    copies = [kentroid.load(path), pickle.loads(pickle.dumps(model))]
    for each in (model, *copies):
        each.partial_fit(NOISE[100:]).partial_fit(NOISE[:5])
    for copy in copies:
        assert copy.n_steps_ == 3
        assert_array_equal(copy.cluster_centers_, model.cluster_centers_)


def test_parameters_that_no_file_can_hold_come_back_as_defaults(path):
    KMeans(2, init=lambda X, k, random_state: X[:k], random_state=np.random.RandomState(0)).fit(NOISE).save(path)
    assert kentroid.load(str(path)).get_params() == KMeans(2).get_params()


def test_bad_files_and_paths_are_refused(path):
    with pytest.raises(NotFittedError):
        KMeans().save(path)
    with pytest.raises(FileNotFoundError, match=path.name):
        kentroid.load(path)
    model = KMeans(2).fit(NOISE)
    with pytest.raises(FileNotFoundError):
        model.save(path / "in no folder")
    model.save(path)
    for damaged in (path.read_bytes()[:-1], pickle.dumps(model), b""):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"cut short|not a Kentroid model"):
            kentroid.load(path)


def test_the_command_matches_a_frames_columns_by_name(path, command):
    frame = pd.DataFrame(NOISE, columns=["a", "b", "c"])
    model = KMeans(4).fit(frame)
    model.save(path)
    assert kentroid.load(path).feature_names_in_.tolist() == ["a", "b", "c"]
    frame[["c", "a", "b"]].to_csv(path.with_name("rows.csv"), index=False)
    command("predict", path, "rows.csv", "-o", "labels.npy")
    assert_array_equal(np.load(path.with_name("labels.npy")), model.labels_)


def test_the_commands_seed_is_pythons_random_state(path, command):
    np.save(path.with_name("rows.npy"), NOISE)
    command("fit", "rows.npy", "-k", 9, "--seed", 7, "--model", path)
    assert_array_equal(kentroid.load(path).cluster_centers_, KMeans(9, random_state=7).fit(NOISE).cluster_centers_)


@pytest.fixture
def customers(tmp_path):
    """A file with an identifier, columns in different units, one that is skewed, text, and two gaps."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": range(120),
            "age": rng.integers(18, 80, 120).astype(float),
            "spend": rng.lognormal(5, 1.5, 120).round(2),
            "city": rng.choice(["Oslo", "Malmö", "Turku"], 120),
            "member": rng.choice(["TRUE", "FALSE"], 120),
            "price": [f"${price:,.2f}" for price in rng.uniform(500, 5000, 120)],
        }
    )
    frame.loc[5, "age"] = frame.loc[9, "city"] = None
    frame.to_csv(tmp_path / "customers.csv", index=False)
    return tmp_path / "customers.csv"


@pytest.mark.parametrize("missing", ["skip", "mean"])
def test_a_tables_model_prepares_a_frame_as_the_command_does(missing, customers, path, command):
    options = ["--columns", "age,spend,city,member,price", "--missing", missing]
    command("fit", customers, "-k", 5, *options, "--model", path, "-o", "out.csv")
    out = pd.read_csv(path.with_name("out.csv"))
    labels = out["cluster"].fillna(-1)
    assert np.flatnonzero(labels == -1).tolist() == ([5, 9] if missing == "skip" else [])

    model, frame = kentroid.load(path), pd.read_csv(customers)
    as_array = frame[model.feature_names_in_].to_numpy()
    for table in (frame, frame.iloc[:, ::-1], frame.convert_dtypes(), pl.read_csv(customers), as_array):
        assert_array_equal(model.predict(table), labels)
    assert_allclose(model.transform(frame).min(1), out["distance"], rtol=1e-3)
    assert model.score(frame) == pytest.approx(-(out["distance"] ** 2).sum(), rel=1e-3)
    assert kentroid.plot.clusters(model, frame).get_title() == f"5 clusters, {sum(labels >= 0)} rows"

    pickle.loads(pickle.dumps(model)).save(path)
    assert_array_equal(kentroid.load(path).predict(frame), labels)
    with pytest.raises(ValueError, match="spend"):
        model.predict(frame.drop(columns="spend"))
    with pytest.raises(ValueError, match="array of 5 columns"):
        model.predict(NOISE)
    with pytest.warns(UserWarning, match="120 cells of 'city'"):
        model.predict(frame.assign(city="Bergen"))
    assert_array_equal(model.fit(NOISE).predict(NOISE), model.labels_)


def test_a_model_of_a_file_without_a_header_takes_columns_by_position(path, command):
    rows = np.c_[np.full(len(NOISE), 7.0), NOISE * [1, 10, 100]]
    np.savetxt(path.with_name("rows.txt"), rows)
    command("fit", "rows.txt", "-k", 4, "--model", path, "-o", "labels.npy")
    for table in (rows, rows[:, 1:], pd.DataFrame(rows), pl.DataFrame(rows)):
        assert_array_equal(kentroid.load(path).predict(table), np.load(path.with_name("labels.npy")))


def test_a_model_of_a_scaled_array_takes_an_array(path, command):
    np.save(path.with_name("rows.npy"), NOISE * [1, 10, 100])
    command("fit", "rows.npy", "-k", 4, "--scale", "standard", "--ignore", 2, "--model", path, "-o", "labels.npy")
    model = kentroid.load(path)
    assert_array_equal(model.predict(NOISE * [1, 10, 100]), np.load(path.with_name("labels.npy")))
    assert model.score([[np.nan, 0, 0]]) == 0


def test_a_code_for_missing_is_found_among_float32(path, command):
    rows = np.array([[1, 2], [-99.9, 3], [4, 5]], np.float32)
    np.save(path.with_name("rows.npy"), rows)
    command("fit", "rows.npy", "-k", 1, "--na", -99.9, "--model", path, "-o", "labels.npy")
    assert np.load(path.with_name("labels.npy")).tolist() == kentroid.load(path).predict(rows).tolist() == [0, -1, 0]


def test_a_model_of_a_parquet_list_column_takes_vectors(path, command):
    frame = pl.DataFrame({"embedding": [*NOISE.tolist(), None]})
    frame.write_parquet(path.with_name("rows.parquet"))
    command("fit", "rows.parquet", "-k", 4, "--model", path, "-o", "labels.npy")
    labels, model = np.load(path.with_name("labels.npy")), kentroid.load(path)
    assert_array_equal(model.predict(frame), labels)
    assert_array_equal(model.predict(NOISE), labels[:-1])


@pytest.mark.parametrize("compression", ["uncompressed", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_the_command_reads_parquet_as_polars_writes_it(compression, path, command):
    frame = pl.DataFrame({"id": pl.Series([5, 70] * 50).cast(pl.Decimal(38, 0)), "x": [1.0, 3.0] * 50})
    frame.write_parquet(path.with_name("rows.parquet"), compression=compression)
    assert command("fit", "rows.parquet", "-k", 1, "-o", "-").splitlines()[1:3] == ["5,1,0,1.0", "70,3,0,1.0"]


def test_the_command_loads_neither_numpy_nor_scikit_learn(python, root):
    script = """if True:
        import sys
        from kentroid.__main__ import main
        print("exit", main(), {"numpy", "sklearn"} & set(sys.modules))
    """
    printed = python("-c", script, "fit", root / "examples/five_blobs.csv", "-k", 5, "--json")
    assert "205.9015" in printed
    assert printed.endswith("exit 0 set()\n")
    assert not python("-c", script, "fit", "absent.csv").startswith("exit 0")
