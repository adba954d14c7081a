"""The scikit-learn base class of all estimators: their seeds, progress bars, notices and files."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from fastrel._checks import check_choice, check_integer
from fastrel._memory import require_memory
from fastrel._notices import notify
from fastrel._seeds import Seed, check_seed, draw_seed
from fastrel.storage import saving


class Estimator(BaseEstimator):
    """It need not have a graph of its own; one that does is a `Model`."""

    random_state: Seed
    n_threads: int | None
    progress: bool | str

    def save(self, path: str | os.PathLike) -> None:
        """Write the model and its graph to one file, which `fastrel.load` opens."""
        check_is_fitted(self)
        saving.save(self, path)

    def _check_options(self) -> None:
        check_seed(self.random_state)
        check_integer("n_threads", self.n_threads, 1, optional=True)
        check_choice("progress", self.progress, ("auto", True, False))

    def _seed(self) -> int:
        """An integer from `random_state`. Call it once in a fit, since a generator moves on."""
        return draw_seed(self.random_state)

    def _progress(self, steps: Iterable | None = None, description: str = "", **options: Any) -> tqdm:
        """A tqdm bar over `steps` (or with `total=` and `update()`), shown as `progress` asks."""
        shown = self.progress
        if shown == "auto":
            shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return tqdm(steps, description or type(self).__name__, disable=not shown, leave=False, **options)

    def _require_memory(self, n_bytes: float, advice: str, available: int | None = None) -> None:
        """Refuse a fit that needs more than there is; `advice` names the option that would help."""
        require_memory(n_bytes, f"this {type(self).__name__} fit", advice, available)

    def _notify(self, message: str) -> None:
        """Tell the user what the model decided or left out."""
        notify(message)
