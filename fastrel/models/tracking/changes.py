"""Change points by minimum description length: the Viterbi path through fits to spans of periods.

Each period takes the partition of a span near it. A partition earns the likelihood that it gives the period's
links, and a change costs the nats that name the nodes' new groups. So a period that is too sparse by itself
keeps the groups of the span around it, and a dense one may have its own.
"""

from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from fastrel.models.tracking.settings import SETTINGS
from fastrel.models.tracking.spans import Span, Timeline


class Era(NamedTuple):
    """A run of periods with one partition."""

    span: Span
    periods: range


def find_eras(timeline: Timeline, model: Any) -> list[Era]:
    """The spans are all periods, their halves, quarters and so on; then also the eras that those lead to."""
    bounds = _halvings(0, timeline.n_periods)
    spans = [Span(timeline, model, *pair) for pair in model._progress(bounds, "Fitting periods")]
    gain, cost = cache(Span.gain), cache(_change_cost)

    def best_path() -> list[Era]:
        paths: dict[Span, tuple[float, list[Span]]] = {spans[0]: (0.0, [])}  # from and to the pooled fit
        for period in range(timeline.n_periods):
            before, paths = paths, {}
            for span in spans:
                if 2 * span.first - span.stop <= period < 2 * span.stop - span.first:
                    nats, last = max(
                        ((before[one][0] - cost(one, span), one) for one in before), key=lambda p: p[0]
                    )
                    paths[span] = nats + gain(span, period), [*before[last][1], span]
        path = paths[max(paths, key=lambda span: paths[span][0] - cost(span, spans[0]))][1]
        runs = ((span, list(periods)) for span, periods in groupby(range(len(path)), path.__getitem__))
        return [Era(span, range(periods[0], periods[-1] + 1)) for span, periods in runs]

    starts = [era.periods.start for era in best_path()] + [timeline.n_periods]
    # One era, or two in a row, since a halving may have cut through the true one.
    new = {pair for step in (1, 2) for pair in zip(starts, starts[step:], strict=False)} - set(bounds)
    spans += [Span(timeline, model, *pair) for pair in sorted(new)]
    return best_path()


def _halvings(first: int, stop: int) -> list[tuple[int, int]]:
    middle = (first + stop) // 2
    return [(first, stop), *(_halvings(first, middle) + _halvings(middle, stop) if middle > first else [])]


def _change_cost(before: Span, after: Span) -> float:
    """Half the variation of information, so that there and back costs the naming of both; and the rates."""
    if before is after:
        return 0.0
    both = (before.labels >= 0) & (after.labels >= 0)
    first, second = before.labels[both].astype(np.int64), after.labels[both]
    shared = np.unique(first * after.n_groups + second, return_counts=True)[1]
    one, other, joint = (
        xlogy(sizes, sizes).sum() for sizes in (np.bincount(first), np.bincount(second), shared)
    )
    nats = (one + other) / 2 - joint + (before.excess.nnz + after.excess.nnz) / 4 + SETTINGS.change_cost
    # Nodes that only one span has are named there, unless it merely holds the other span.
    for span, rest in ((before, after), (after, before)):
        if not span.first <= rest.first < rest.stop <= span.stop:
            sizes = np.bincount(span.labels + 1)[1:]
            nats += np.log(sizes.sum() / sizes[span.labels[(span.labels >= 0) & ~both]]).sum() / 2
    return nats
