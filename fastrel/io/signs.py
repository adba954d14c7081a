"""The signs of links, as a table spells them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastrel.io.cells import cell_text, is_number

_SIGNS = dict.fromkeys(("+", "pos", "positive"), 1) | dict.fromkeys(("-", "−", "–", "neg", "negative"), -1)
_SIGNS["neutral"] = 0


def _sign(cell: str) -> float:
    if is_number(cell):
        return (-1 if cell[0] in "-−" else 1) * any(digit in "123456789" for digit in cell)
    return _SIGNS.get(cell.strip().lower(), np.nan)


def are_signs(cells: Sequence[str]) -> bool:
    """Whether most cells are marks or words for a sign. Dashes without a plus are gaps."""
    signs = [_SIGNS.get(cell.lower()) for cell in cells]
    return 2 * signs.count(None) < len(cells) and (1 in signs or any(cell.isalpha() for cell in cells))


def signed_weights(weights: Any, signs: Any) -> np.ndarray:
    """The weights, or ones, made negative where the sign is. A link whose sign is 0 is no link."""
    codes, spelled = pd.factorize(pd.Series(signs), use_na_sentinel=False)
    cells = list(map(cell_text, spelled.tolist()))
    values = np.array(list(map(_sign, cells)), float)[codes]
    if np.isnan(values).any():
        row = int(np.isnan(values).argmax())
        raise ValueError(
            f"the sign of link number {row + 1:,} is {cells[codes[row]]!r}, neither + nor -; "
            "pass weight=False to ignore the signs and weights"
        )
    if weights is None:
        return values
    weights = np.asarray(weights, float)
    return values * np.where(values < 0, np.abs(weights), weights)
