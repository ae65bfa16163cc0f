"""What each parameter may be. scikit-learn's own checker is private, and takes longer than a small fit."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import issparse

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None

_WHOLE = (int, np.integer)
_REAL = (float, int, np.floating, np.integer)


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


class Rule(NamedTuple):
    """A test of a parameter's value, and its description for the user."""

    allows: Callable[[Any], bool]
    description: str

    def __or__(self, other: "Rule") -> "Rule":
        first, second = self.allows, other.allows
        return Rule(lambda value: first(value) or second(value), f"{self.description} or {other.description}")


def whole(least: int, most: int = sys.maxsize) -> Rule:
    return Rule(lambda value: isinstance(value, _WHOLE) and least <= int(value) <= most, f"an int of {least} or more")


def one_of(*names: str) -> Rule:
    return Rule(lambda value: isinstance(value, str) and value in names, f"one of {', '.join(map(repr, names))}")


NONE = Rule(lambda value: value is None, "None")
COUNT = whole(1)
FLAG = Rule(lambda value: isinstance(value, (bool, np.bool_)), "a bool")
SIZE = Rule(lambda value: isinstance(value, _REAL) and bool(0 <= value < math.inf), "a finite float of 0 or more")
CALLABLE = Rule(callable, "a callable")
ARRAY = Rule(
    lambda value: not isinstance(value, str) and (hasattr(value, "__len__") or issparse(value)), "an array of centers"
)
METHOD = Rule(
    lambda value: isinstance(value, str) and value.lower() in ("k-means++", "kmeans++", "random", "farthest"),
    "one of 'k-means++', 'random', 'farthest'",
)
GENERATOR = Rule(
    lambda value: isinstance(value, (np.random.RandomState, np.random.Generator)), "a NumPy RandomState or Generator"
)

RULES = {
    "algorithm": one_of("lloyd", "elkan"),
    "batch_size": COUNT,
    "bisecting_strategy": one_of("biggest_inertia", "largest_cluster"),
    "compute_labels": FLAG,
    "copy_x": FLAG,
    "effort": one_of("auto", "textbook", "fast", "best"),
    "fixed_centers": NONE | ARRAY,
    "init": METHOD | CALLABLE | ARRAY,
    "init_size": NONE | COUNT,
    "max_iter": COUNT,
    "max_no_improvement": NONE | whole(0),
    "metric": one_of("euclidean", "cosine"),
    "n_clusters": COUNT,
    "n_init": one_of("auto") | COUNT,
    "n_local_trials": NONE | COUNT,
    "n_steps_": whole(0),
    "n_threads": NONE | COUNT,
    "random_state": NONE | whole(0, 2**64 - 1) | GENERATOR,
    "reassignment_ratio": SIZE,
    "size_max": NONE | COUNT,
    "size_min": NONE | whole(0),
    "tol": SIZE,
    "verbose": whole(0) | FLAG,
}


def check(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule] = RULES) -> None:
    """Refuses the first value that breaks the rule of its name."""
    for name, value in values.items():
        rule = rules.get(name)
        if rule is not None and not rule.allows(value):
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} must be {rule.description}. Got {value!r} instead."
            )


def check_enough_rows(n_samples: int, n_clusters: int) -> None:
    if n_samples < n_clusters:
        raise ValueError(f"n_samples={n_samples} should be >= n_clusters={n_clusters}.")


def draw_seed(random_state: RandomState) -> int:
    """The library's seed. An int is taken as it is, so it gives what the command's --seed gives."""
    if isinstance(random_state, _WHOLE):
        return int(random_state)
    # Without a generator, NumPy's global one: np.random.seed governs scikit-learn's estimators too.
    return int((random_state or np.random).random() * 2**53)


def legacy_generator(random_state: RandomState) -> np.random.RandomState:
    """The generator that a callable `init` is given."""
    if isinstance(random_state, np.random.RandomState):
        return random_state
    return np.random.RandomState(draw_seed(random_state) % 2**32)
