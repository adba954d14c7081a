"""The command line's forms of an SBM's cuts and levels."""

from argparse import Namespace
from typing import Any

import pandas as pd

from fastrel._checks import check_integer
from fastrel.io.results import GRAPHS


def check_scales(arguments: Namespace, is_sbm: bool, has_levels: bool) -> None:
    """Refuse, before any fit, the options that this model or output cannot serve."""
    for name in ("max_size", "min_size", "levels", "nested"):
        flag, value = "--" + name.replace("_", "-"), getattr(arguments, name, None)
        if name.endswith("size"):
            check_integer(flag, value, 1, optional=True)
        if value and not is_sbm:
            raise ValueError(f"{flag} needs the model assortative-sbm or sbm")
    if arguments.levels and not has_levels:
        raise ValueError("--levels needs the model assortative-sbm, or a fit with --nested")
    if arguments.levels and arguments.out and arguments.out.suffix.lower() in GRAPHS:
        raise ValueError("--levels adds columns to a table: end --out in .csv, .tsv or .xlsx")
    if arguments.groups and (arguments.max_size or arguments.min_size):
        raise ValueError("give either --groups or the groups' sizes, not both")


def with_levels(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    """The table with the `finest` supported groups, and with `level_1` and so on above its `group`."""
    above = {f"level_{number}": labels for number, labels in enumerate(model.levels_[1:-1], 1)}
    return table.assign(finest=model.finest_labels_, **above)
