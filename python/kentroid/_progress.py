"""What `verbose` prints: scikit-learn's lines, and a progress bar on a terminal."""

import sys

_BAR_WIDTH = 30


class Reporter:
    """Takes the library's progress reports. The library counts iterations from 1, scikit-learn from 0."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._shown = ""

    def bar(self, stage: str, done: int, total: int) -> None:
        filled = _BAR_WIDTH * min(done, total) // max(total, 1)
        self._show(f"{stage} [{'#' * filled:{_BAR_WIDTH}}]")

    def iteration(self, iteration: int, max_iter: int, inertia: float | None) -> None:
        if iteration == 1:
            self.say("Initialization complete")
        self.say(f"Iteration {iteration - 1}, inertia {inertia}.")

    def converged(self, iteration: int) -> None:
        self.say(f"Converged at iteration {iteration - 1}: strict convergence.")

    def within_tolerance(self, iteration: int, shift: float, tolerance: float) -> None:
        self.say(f"Converged at iteration {iteration - 1}: center shift {shift} within tolerance {tolerance}.")

    def say(self, line: str) -> None:
        self.clear()
        print(line, flush=True)

    def clear(self) -> None:
        self._show("")

    def _show(self, bar: str) -> None:
        if self._on_terminal and bar != self._shown:
            print(f"\r{bar:{len(self._shown)}}\r", end="", file=sys.stderr, flush=True)
            self._shown = bar


class MiniBatchReporter(Reporter):
    """The same reports in the words of mini-batch k-means, whose iterations are batches."""

    _step = ""

    def iteration(self, iteration: int, max_iter: int, inertia: float | None) -> None:
        self._step = f"step {iteration}/{max_iter}"
        self.say(f"Minibatch {self._step}: mean batch inertia: {inertia}")

    def converged(self, iteration: int) -> None:
        self.say(f"Converged (lack of improvement in inertia) at {self._step}")

    def within_tolerance(self, iteration: int, shift: float, tolerance: float) -> None:
        self.say(f"Converged (small centers change) at {self._step}")
