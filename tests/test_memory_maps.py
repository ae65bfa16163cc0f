import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

from kentroid import KMeans, _native, _parts

X = make_blobs(3000, 9, centers=6, cluster_std=3, random_state=0)[0] * 100


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """Maps rows from a file, on a machine that holds 100 kB of them."""
    monkeypatch.setattr(_native, "fits_in_memory", lambda size: size < 100_000)
    monkeypatch.setattr(_parts, "BLOCK_BYTES", 30_000)

    def mapped(rows):
        np.save(tmp_path / "rows.npy", rows)
        return np.load(tmp_path / "rows.npy", mmap_mode="r")

    return mapped


@pytest.mark.parametrize("rows", [X.astype(np.float32), np.asfortranarray(X), X.astype(np.int16)])
def test_a_streamed_map_gives_the_bits_of_an_array(mapped, rows):
    weights, on_disk = np.arange(len(X)) % 3, mapped(rows)
    assert _parts.too_large(on_disk) and _parts.too_large(np.asarray(on_disk))
    model, expected = (KMeans(6, init=X[:6]).fit(data, sample_weight=weights) for data in (on_disk, rows))
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    assert_array_equal(model.labels_, expected.labels_, strict=True)
    assert_array_equal(model.transform(on_disk), expected.transform(rows), strict=True)
    assert model.inertia_ == expected.inertia_ == pytest.approx(-model.score(on_disk, sample_weight=weights))


def test_a_map_that_fits_is_an_ordinary_array(mapped):
    assert not _parts.too_large(X)
    assert np.bincount(KMeans(4, size_max=250).fit(mapped(X[:1000])).labels_).tolist() == [250] * 4


def test_errors_name_their_row(mapped):
    rows = X.copy()
    rows[2000, 1] = np.inf
    on_disk = mapped(rows)
    with pytest.raises(ValueError, match="infinity at row 2000, column 1"):
        KMeans(2).fit(on_disk)
    with pytest.raises(ValueError, match=r"starts at row 1664: .* row 336"):
        KMeans(2).fit(X).predict(on_disk)
    with pytest.raises(ValueError, match="size limits"):
        KMeans(2, size_max=2000).fit(on_disk)


# What a container sees of its control group, in each version of Linux's interface.
CONTAINERS = {
    "v1": "mkdir memory; cd memory; echo $1 >memory.limit_in_bytes; echo 0 >memory.usage_in_bytes",
    "v2": "echo $1 >memory.max; echo 0 >memory.current",
}


@pytest.mark.parametrize("version", CONTAINERS)
def test_a_containers_limit_is_noticed(version, tmp_path):
    """The limit is a mock, in a mount namespace of the test's own, so nothing enforces it."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs none /sys/fs/cgroup"
    if not shutil.which("unshare") or subprocess.run([*private, mount]).returncode:
        pytest.skip("this system grants no mount namespace")
    script = (
        f'{mount}; (cd /sys/fs/cgroup; {CONTAINERS[version]}; echo "anon 0\ntotal_rss 0" >memory.stat); shift; "$@"'
    )
    np.save(tmp_path / "rows.npy", np.tile(X, (10, 1)))
    command = [sys.executable, "-m", "kentroid", "fit", tmp_path / "rows.npy", "-k", "6"]
    for limit, is_streamed in [(4 << 20, True), (64 << 20, False)]:
        summary = subprocess.check_output([*private, script, "sh", str(limit), *command], text=True)
        assert ("Streamed the rows" in summary) == is_streamed
