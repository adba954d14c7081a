"""Colours for groups, by greedy graph colouring in the perceptual space Oklab, and colours for a column."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb, to_rgb, to_rgba_array

from fastrel.io.names import printable
from fastrel.models.base import GroupModel
from fastrel.models.summary import links_between

NO_VALUE, OTHER_VALUES = "#c4c9d2", "#7b8494"
N_SHADES = 64
_FIRST_COLOURS = "#3b75d1 #f28e2b #2fa874 #e0475b #8e63ce #25b4c9 #e3c005 #ee8ac6 #9c6b4e #8fb532"
_N_FIRST, _N_COLOURS = 10, 24
_MOST_MATCHED = 2000  # smaller groups take the colours in turn
_ALIKE = 0.1  # the Oklab distance within which two colours are easily confused
_REUSE = 0.02  # what each earlier use of a colour costs, where the worst clash costs 1
# From linear sRGB to cone responses, and from their cube roots to Oklab (Ottosson, 2020).
_TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_TO_OKLAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])


def colour_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How different each of some RGB colours looks from each of others. Black to white is 1."""
    first, second = (np.cbrt(rgb**2.2 @ _TO_CONES.T) @ _TO_OKLAB.T for rgb in (first, second))
    return np.linalg.norm(first[:, None] - second, axis=-1)


@cache
def palette() -> np.ndarray:
    """RGB rows: ten chosen colours, then always the one most unlike all before it (Glasbey et al., 2007)."""
    colours = to_rgba_array(_FIRST_COLOURS.split())[:, :3]
    grid = np.meshgrid(np.arange(36) / 36, (0.35, 0.5, 0.65), (0.5, 0.62, 0.74, 0.86))
    candidates = hsv_to_rgb(np.stack(grid, axis=-1).reshape(-1, 3))
    # Each must show on a white page and on a dark one.
    candidates = candidates[(colour_distances(candidates, np.eye(2)[:, [0, 0, 0]]) > (0.22, 0.5)).all(axis=1)]
    while len(colours) < _N_COLOURS:
        colours = np.vstack([colours, candidates[colour_distances(candidates, colours).min(axis=1).argmax()]])
    return colours


def distinct_colours(contacts: sp.csr_array) -> np.ndarray:
    """K×3 RGB for groups with these K×K amounts of contact, such that those in contact look different.

    The first ten groups always have the same colours.
    """
    colours, contacts = palette(), sp.csr_array(sp.tril(contacts + contacts.T, -1))
    likeness = np.exp(-((colour_distances(colours, colours) / _ALIKE) ** 2))
    chosen = np.arange(contacts.shape[0]) % _N_COLOURS
    for group in range(_N_FIRST, min(len(chosen), _MOST_MATCHED)):
        row = slice(*contacts.indptr[group : group + 2])
        clashes = likeness[:, chosen[contacts.indices[row]]] @ contacts.data[row]
        uses = np.bincount(chosen[:group], minlength=_N_COLOURS)
        chosen[group] = np.argmin(clashes / (clashes.max() or 1) + _REUSE * uses)
    return colours[chosen]


def group_colours(model: GroupModel) -> np.ndarray:
    """K×3 RGB, in which groups with many links between them look different."""
    return distinct_colours(links_between(model))


@dataclass(frozen=True)
class ColumnColours:
    """A column of values as colours: node i has `colours[codes[i]]`, and the last colour is for gaps.

    For categories, `texts` names each colour, the commonest first. For numbers and dates with more than ten
    values, the colours are a scale of shades, and `texts` names its two ends.
    """

    codes: np.ndarray
    colours: np.ndarray
    texts: list[str]
    is_scale: bool = False


def column_colours(column: pd.Series) -> ColumnColours:
    if column.dtype.kind in "iufM" and column.nunique() > _N_FIRST:
        return _shades(column if column.dtype.kind == "M" else column.astype(float).where(np.isfinite))
    codes, texts = value_codes(column)
    colours = palette()[: len(texts)]
    if len(texts) > _N_COLOURS:
        texts = [*texts[:_N_COLOURS], f"{len(texts) - _N_COLOURS:,} others"]
        colours = np.vstack([colours, to_rgb(OTHER_VALUES)])
    codes = np.where(codes < 0, len(texts), codes.clip(max=_N_COLOURS))
    return ColumnColours(codes, np.vstack([colours, to_rgb(NO_VALUE)]), [*texts, "no value"])


def value_codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """The distinct values as text, the commonest first, and which of them each row has: −1 for a gap."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # cells that hold lists
        codes, values = pd.factorize(column.map(str, na_action="ignore"))
    order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    if values.dtype.kind == "f":  # with every digit, since the report's downloads carry these texts
        texts = [str(value).removesuffix(".0") for value in values[order].to_numpy()]
    else:
        texts = [value_text(value) for value in values[order].tolist()]
    return np.append(np.argsort(order), -1)[codes], texts


def value_text(value: object) -> str:
    """As a person would write it: a year is 2009, not 2009.0, and a day has no 00:00:00."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e15 else f"{value:.6g}"
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return str(value.date())
    return printable(str(value))


def _shades(column: pd.Series) -> ColumnColours:
    low, high = column.min(), column.max()
    shares = ((column - low) / (high - low)).to_numpy(float, na_value=np.nan)
    codes = np.where(np.isnan(shares), N_SHADES, shares * (N_SHADES - 1)).round().astype(int)
    colours = np.vstack([colormaps["viridis"](np.linspace(0.12, 0.96, N_SHADES))[:, :3], to_rgb(NO_VALUE)])
    return ColumnColours(codes, colours, [value_text(low), value_text(high)], is_scale=True)
