"""scikit-learn's own checks, and its own k-means tests from the installed package, on our classes."""

import inspect
import re

import numpy as np
import pytest
from sklearn.cluster.tests import test_bisect_k_means, test_k_means
from sklearn.utils.estimator_checks import parametrize_with_checks

import kentroid

OURS = ["KMeans", "MiniBatchKMeans", "BisectingKMeans", "k_means", "kmeans_plusplus"]
# A test is left out if it calls a private function or reads a private attribute.
PRIVATE_NAME = re.compile(
    r"\b_(euclidean_\w+|inertia_\w+|is_same_clustering|relocate_\w+|labels_inertia|mini_batch_step)\(|\._(n_init|init_\w+)"
)


def expected_failures(estimator):
    """The checks that scikit-learn's own three classes fail."""
    reason = "random draws differ between a weighted row and its repeats"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [kentroid.KMeans(), kentroid.MiniBatchKMeans(), kentroid.BisectingKMeans()],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


def public_tests(module):
    """A class holding the module's tests, from a fresh run of its source that imports our names for theirs."""
    source, swaps = re.subn(r"from sklearn\.cluster import", "from kentroid import", inspect.getsource(module))
    names = {}
    exec(compile(source, module.__file__, "exec"), names)
    assert swaps == 1
    assert all(names[name] is getattr(kentroid, name) for name in OURS if name in names)
    tests = {
        name: staticmethod(test)
        for name, test in names.items()
        if name.startswith("test_") and not PRIVATE_NAME.search(inspect.getsource(getattr(module, name)))
    }
    return pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")(type("Tests", (), tests))


TestKMeans = public_tests(test_k_means)
TestBisectingKMeans = public_tests(test_bisect_k_means)
