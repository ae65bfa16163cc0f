"""The Python that users are shown runs."""

import doctest
import re
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

import kentroid

ROOT = Path(__file__).parent.parent
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    page.name: "\n".join(blocks)
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := PYTHON_BLOCK.findall(page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_from_top_to_bottom(page, python, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert python("-c", PAGES[page] + "\nprint('the end')").endswith("the end\n")


def test_docstring_examples():
    runner = doctest.DocTestRunner()
    for name in kentroid.__all__:
        for example in doctest.DocTestFinder(recurse=False).find(getattr(kentroid, name), name, module=False, globs={}):
            runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


def test_the_bundled_rows_are_scikit_learns_blobs(five_blobs):
    assert_allclose(five_blobs, make_blobs(centers=5, random_state=20, cluster_std=1)[0], rtol=1e-12)


def test_the_five_blob_example_compares_the_methods(python, tmp_path):
    table = python(ROOT / "examples/five_blobs.py").split("\n\n")[1]
    shares = {line[:22].strip(): [float(x) for x in re.findall(r"(\S+)%", line)] for line in table.splitlines()}
    assert 25 < shares["random"][0] < 55
    assert 90 < shares["k-means++"][0] <= 100
    assert shares["farthest"] == [100, 0]
    assert shares["k-means++, n_init=10"][0] == 100
    assert shares["the default"] == [100, 100]
    assert (tmp_path / "five_blobs.png").read_bytes().startswith(b"\x89PNG")
