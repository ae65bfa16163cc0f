"""The Python that users are shown runs."""

import doctest
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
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
    for name, value in [
        *((name, getattr(kentroid, name)) for name in kentroid.__all__),
        ("dask", kentroid.dask.KMeans),
    ]:
        for example in doctest.DocTestFinder(recurse=False).find(value, name, module=False, globs={}):
            runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


def test_the_documented_metadata_makes_a_model_file(tmp_path):
    metadata = re.search(r"```json\n(.*?)```", (ROOT / "docs/model-file.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    centers = np.array([[0, 1, 0], [2, 0, 1]], "<f8")
    tensor = {"dtype": "F64", "shape": centers.shape, "data_offsets": [0, centers.nbytes]}
    header = json.dumps({"__metadata__": {"kentroid": metadata}, "centers": tensor}).encode()
    (tmp_path / "model").write_bytes(len(header).to_bytes(8, "little") + header + centers.tobytes())
    distances = kentroid.load(tmp_path / "model").transform(pd.DataFrame({"channel": ["web"], "age": [60]}))
    assert_allclose(distances, [[6**0.5, 0]])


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
    page = (ROOT / "docs/restarts.md").read_text(encoding="utf-8")
    assert [[*map(float, row)] for row in re.findall(r"\| (\S+)% \| (\S+)% \|", page)] == list(shares.values())[1:]
    assert (tmp_path / "five_blobs.png").read_bytes().startswith(b"\x89PNG")
