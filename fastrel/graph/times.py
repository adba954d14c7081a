"""Times as numbers. A date becomes its seconds since 1970, in UTC."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = r"^(?P<first>\d\d?)(?P<mark>[./-]) ?(?P<second>\d\d?)[./-] ?(?:\d{4}|\d\d)(?:$|[ ,T])"
# A date names its year, so that no part of it is filled in from today's.
_DATE = (
    rf"(?i)^\d{{4}}(?:[./-]\d\d?[./-]\d\d?(?:$|[ ,T])|[/-]\d\d$)|^\d{{8}}T\d|{_YEAR_LAST}"
    rf"|^(?:[a-z]+,? )?(?:\d\d?\w*\.?[ -]{_MONTH},?[ -]\d\d|{_MONTH},? (?:.* )?\d{{4}})"
)


class AmbiguousDates(ValueError):
    """Dates that can be read with the day or with the month first."""


def is_date(cell: str) -> bool:
    return bool(re.match(_DATE, cell))


def as_times(values: Any, day_first: bool | None = None) -> tuple[np.ndarray, bool]:
    """A finite float64 for each value, and whether the values were dates."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        cells = values
    else:
        try:
            cells = pa.array(pd.Series(values), from_pandas=True)
        except (pa.ArrowException, ValueError, TypeError) as error:
            raise TypeError(f"times must be all numbers or all dates ({error})") from None
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    dated = not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_duration(kind))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        times = _seconds(cells)
    elif pa.types.is_duration(kind):
        times = cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    elif dated:
        times = _parse_dates(cells.cast(pa.string()), day_first)
    else:
        times = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if (run_together := _digits_as_dates(times)) is not None:
            times, dated = run_together, True
    if not (valid := np.isfinite(times)).all():
        value = cells[int(valid.argmin())].as_py()
        found = "empty" if value in (None, "") else f"{value!r}, which is neither a number nor a date"
        raise ValueError(f"the time of link number {valid.argmin() + 1:,} is {found}")
    return times, dated


def _digits_as_dates(numbers: np.ndarray) -> np.ndarray | None:
    """The seconds of dates such as 20240131 or 202401311759, if all the numbers are of one such form."""
    for form, scale in (("%Y%m%d", 1e6), ("%Y%m%d%H", 1e8), ("%Y%m%d%H%M", 1e10), ("%Y%m%d%H%M%S", 1e12)):
        if (
            len(numbers)
            and 19 * scale < numbers.min() <= numbers.max() < 21 * scale
            and not (numbers % 1).any()
        ):
            dates = pd.to_datetime(numbers.astype(np.int64).astype(str), format=form, errors="coerce")
            return None if dates.hasnans else _seconds(pa.array(dates))
    return None


def as_dates(seconds: np.ndarray) -> pd.DatetimeIndex:
    """The dates that `as_times` turned into these numbers, to the microsecond."""
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype(np.int64).astype("datetime64[us]"))


def _seconds(dates: pa.Array | pa.ChunkedArray) -> np.ndarray:
    ticks = dates.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return ticks.to_numpy(zero_copy_only=False) / 1e6


def _parse_dates(cells: pa.Array | pa.ChunkedArray, day_first: bool | None) -> np.ndarray:
    """NaN for each cell that is not a date. Arrow reads ISO 8601, and pandas the other spellings."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp("ns", zone))  # a cast is slow to fail on many cells
            return _seconds(cells.cast(pa.timestamp("ns", zone)))
    codes, distinct = pd.factorize(cells.to_pandas())
    spelled = pa.array(np.asarray(distinct, dtype=object), pa.string())
    spelled = pc.if_else(pc.match_substring_regex(spelled, _DATE), spelled, None)
    if _has_day_first(spelled, day_first):
        spelled = pc.replace_substring_regex(spelled, r"^(\d\d?)[./-] ?(\d\d?)[./-] ?", r"\2/\1/")
    texts = spelled.to_pandas()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that pandas found no single format
        dates = pd.to_datetime(texts, errors="coerce", utc=True)
        seconds = _seconds(pa.array(dates))
        if (others := (dates.isna() & texts.notna()).to_numpy()).any():
            dates = pd.to_datetime(texts[others], errors="coerce", utc=True, format="mixed")
            seconds[others] = _seconds(pa.array(dates))
    return np.append(seconds, np.nan)[codes]


def _has_day_first(dates: pa.Array, day_first: bool | None) -> bool:
    """A number above 12 settles the order for the whole column, and so do points, as in 01.02.2024."""
    parts = pc.extract_regex(dates, _YEAR_LAST)
    dates, parts = dates.filter(parts.is_valid()), parts.drop_null()
    first, second = (parts.field(name).cast(pa.int8()).to_numpy() for name in ("first", "second"))
    if day_first is None:
        if max(first.max(initial=0), second.max(initial=0)) > 12 or np.array_equal(first, second):
            day_first = bool(first.max(initial=0) > 12)
        elif parts.field("mark")[0].as_py() == ".":
            day_first = True
        else:
            raise AmbiguousDates(
                f"{dates[int((first != second).argmax())].as_py()!r} may have the day or the month first: "
                "pass day_first=True or day_first=False"
            )
    if (wrong := (second if day_first else first) > 12).any():
        order = "day" if day_first else "month"
        raise ValueError(
            f"the dates have the {order} first, but {dates[int(wrong.argmax())].as_py()!r} does not"
        )
    return day_first
