"""A temporal network's events, binned into periods of equal length or of the calendar."""

import re
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fastrel.graph.graph import Graph
from fastrel.graph.times import as_dates

_CALENDAR = {"week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_SPELLINGS = {"w": "week", "ms": "month", "me": "month", "q": "quarter", "qs": "quarter", "qe": "quarter"}
_SPELLINGS |= {"m": "month", "y": "year", "ys": "year", "ye": "year"}
_UNIX_SPAN = 1e8, 1e10  # seconds from 1970 to 1973 and to 2286
_ROUNDING = 1e-9  # of a period, so that 0.3 lies in the period that starts at 3 × 0.1


def periods_of(graph: Graph, every: Any) -> tuple[pd.Index, np.ndarray]:
    """The start of each period that has an event, and the bounds of its rows in `graph.events`."""
    times = graph.times
    if times is None or not len(times):
        raise ValueError("this graph has no times: read it with time= and the name of their column")
    is_length = isinstance(every, str | timedelta | np.timedelta64)
    seconds = seconds_since_1970(graph) if graph.dated or is_length else None
    if every is None:
        starts = times
    else:
        starts = _plain_starts(times, every) if seconds is None else _dated_starts(seconds, every)
    firsts = np.flatnonzero(np.diff(starts, prepend=-np.inf))
    starts = starts[firsts]
    if seconds is None and abs(starts).max() < 2**53 and not (starts % 1).any():
        starts = starts.astype(np.int64)
    return pd.Index(starts) if seconds is None else as_dates(starts), np.r_[firsts, len(times)]


def seconds_since_1970(graph: Graph) -> np.ndarray | None:
    """The events' times, if they are dates or may be Unix times, in seconds down to nanoseconds."""
    if graph.dated or (times := graph.times) is None:
        return graph.times
    for ticks in (1, 1e3, 1e6, 1e9):
        if _UNIX_SPAN[0] <= times[0] / ticks and times[-1] / ticks < _UNIX_SPAN[1]:
            return times / ticks
    return None


def _plain_starts(times: np.ndarray, every: Any) -> np.ndarray:
    if isinstance(every, bool) or not isinstance(every, Real) or not 0 < float(every) < np.inf:
        raise ValueError(
            f"the times run from {times[0]:.15g} to {times[-1]:.15g} and are plain numbers, not dates: "
            f"so every= must be a positive number in their unit, not {every!r}"
        )
    steps = (times - times[0]) / float(every)
    numbers = np.floor(steps + _ROUNDING)
    on_border = steps - numbers < _ROUNDING
    if on_border[-1] and not on_border.all() and (times % 1).any():
        numbers = np.minimum(numbers, numbers[-1] - 1)  # as in a histogram, the last period includes its end
    firsts = times[np.searchsorted(numbers, numbers)]
    return np.minimum(times[0] + numbers * float(every), firsts)


def _dated_starts(times: np.ndarray, every: Any) -> np.ndarray:
    """Periods count from the first day's midnight, or are the calendar's weeks, months and so on."""
    refusal = ValueError(f"the times are dates, so every= must be like 'day', '6h' or 'month', not {every!r}")
    if isinstance(every, str):
        if not re.search("[A-Za-z]", every):  # pandas would take a bare number for nanoseconds
            raise refusal
        parts = re.fullmatch(r"\s*(\d+)?\s*([A-Za-z]+)\s*", every)
        if parts is not None:
            count, unit = int(parts[1] or 1), parts[2]
            name = _SPELLINGS.get(unit.lower(), "") if unit.isupper() or unit in "wqy" else ""
            if count and (calendar := _CALENDAR.get(name or unit.lower().removesuffix("s"))):
                periods = as_dates(times).to_period(calendar)
                starts = (periods - (periods.asi8 - periods.asi8[0]) % count).to_timestamp()
                return starts.to_numpy("datetime64[s]").astype(np.float64)
            every = f"{count}{'D' if unit == 'd' else unit.lower() if unit != 'D' else unit}"
    elif not isinstance(every, timedelta | np.timedelta64):
        raise refusal
    try:
        seconds = pd.Timedelta(every).total_seconds()
    except ValueError:
        raise refusal from None
    if not seconds > 0:
        raise refusal
    midnight = times[0] // 86_400 * 86_400
    return midnight + (times - midnight) // seconds * seconds
