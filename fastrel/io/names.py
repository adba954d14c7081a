"""Node ids as text, for outputs that hold nothing else."""

import re

import numpy as np

# Control characters, and the others that XML or UTF-8 cannot hold.
_UNWRITABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = re.compile(r"'*+(?![-+]\d+(\.\d+)?\Z)(\s*[-+=@]|[\t\r])")


def escaped(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it, or if `unescaped` would change it."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def printable(text: str) -> str:
    """With a backslash escape for each character that a file or a page could not show."""
    return _UNWRITABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def display_names(ids: np.ndarray) -> list[str]:
    """Each id as it prints; or, where two would then look alike, as 7 and "7" do, as Python spells it."""
    values = ids.tolist()
    if ids.dtype != object:
        return list(map(str, values))
    names = [printable(str(value)) for value in values]
    return names if len(set(names)) == len(set(values)) else [printable(repr(value)) for value in values]
