import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture
def five_blobs(root):
    return np.loadtxt(root / "examples/five_blobs.csv", delimiter=",", skiprows=1)


@pytest.fixture
def blobs():
    """Three clear clusters in four columns, of 150, 100 and 50 rows."""
    return make_blobs([150, 100, 50], centers=20 * np.eye(3, 4) + 5, random_state=0)[0]


@pytest.fixture
def python(tmp_path):
    """Runs a new interpreter in an empty folder, and returns what it printed. A hang or a crash fails the test."""

    def run(*args):
        done = subprocess.run([sys.executable, *map(str, args)], cwd=tmp_path, capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    return run
