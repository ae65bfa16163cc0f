"""Reading a model file back into an estimator."""

import json
import os

import numpy as np

from kentroid import _native
from kentroid._base import BaseKMeans
from kentroid._bisecting import BisectingKMeans
from kentroid._kmeans import KMeans
from kentroid._minibatch import MiniBatchKMeans
from kentroid._parameters import check
from kentroid._table import TableKMeans


def load(path: str | os.PathLike[str]) -> BaseKMeans:
    """The model that `save`, or the command's --model, wrote to `path`. Loading runs no code from the file.

    If the command fitted it on a table, it prepares a frame's columns as the command does.
    """
    model, parameters, names, preparation = _native.load(path)
    estimator: BaseKMeans
    if model.tree is not None:
        estimator = BisectingKMeans()
    elif model.counts is not None:
        estimator = MiniBatchKMeans()
    else:
        estimator = KMeans() if preparation is None else TableKMeans()
    if preparation is not None:
        if not isinstance(estimator, TableKMeans):
            raise ValueError(f"{path} has a preparation of columns, which {type(estimator).__name__} cannot apply.")
        estimator._preparation = preparation
        names = [name for name, _ in _native.Preparation(preparation).columns]

    saved, known = json.loads(parameters), estimator._saved_names()
    settings = {name: saved[name] for name in known if name in saved} if isinstance(saved, dict) else {}
    check(f"the model in {path}", settings, estimator._rules)
    estimator.__dict__.update(settings, metric=model.metric)
    estimator._keep_model(model)
    estimator.n_clusters, width = estimator.cluster_centers_.shape
    estimator.n_features_in_ = width if names is None else len(names)
    if names is not None:
        estimator.feature_names_in_ = np.array(names, object)
    return estimator
