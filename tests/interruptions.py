"""Stopping a fit just after it has written its checkpoint."""

from contextlib import contextmanager
from unittest.mock import patch

from fastrel.storage import checkpoint


class Stopped(BaseException):
    pass


@contextmanager
def stopping_after(n_writes):
    """The checkpoint is written at every chance, and `Stopped` is raised after so many."""
    save, left = checkpoint.Checkpoint.save, [n_writes]

    def keep(self, state):
        save(self, state)
        left[0] -= 1
        if not left[0]:
            raise Stopped

    with patch.object(checkpoint.Checkpoint, "keep", keep):
        yield


def fit_in_pieces(fit, n_writes):
    """Calls `fit` until it gets to its end. Returns its result, and how often it was stopped."""
    for n_stops in range(200):
        try:
            with stopping_after(n_writes):
                return fit(), n_stops
        except Stopped:
            pass
    raise AssertionError("the fit makes no headway")
