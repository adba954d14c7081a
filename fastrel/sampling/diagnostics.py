"""Convergence diagnostics: rank-normalised split R-hat and the bulk effective sample size."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fastrel.sampling.settings import SETTINGS

_LEAST_DRAWS = 8


def diagnose(trace: pd.DataFrame) -> pd.DataFrame:
    """`mean`, `sd`, `r_hat` and `ess` of each quantity in a model's `trace_`, after burn-in."""
    kept = trace[~trace["burn_in"]].drop(columns=["sweep", "burn_in"])
    n_chains = kept.pop("chain").nunique()
    return diagnose_draws(kept.to_numpy(np.float64).reshape(n_chains, -1, kept.shape[1]), kept.columns)


def diagnose_draws(draws: np.ndarray, names: Sequence[str] | None = None) -> pd.DataFrame:
    """The same for an array of chains × sweeps × quantities. A constant, or a very short chain, gets NaN."""
    from arviz_stats.base import array_stats

    rows = []
    for values in np.moveaxis(draws.astype(np.float64), 2, 0):
        r_hat = ess = np.nan
        if values.shape[1] >= _LEAST_DRAWS and not _is_constant(values.mean(), values.std()):
            # A single chain is compared with itself, half against half.
            runs = values if len(values) > 1 else values[:, values.size % 2 :].reshape(2, -1)
            with np.errstate(all="ignore"):
                r_hat, ess = float(array_stats.rhat(runs)), float(array_stats.ess(values))
        rows.append((values.mean(), values.std(), r_hat, ess))
    return pd.DataFrame(rows, index=names, columns=["mean", "sd", "r_hat", "ess"])


def has_converged(table: pd.DataFrame) -> bool:
    """Whether every quantity of `diagnose`'s table that varies has passed, and some do vary."""
    varying = table[~_is_constant(table["mean"], table["sd"])]
    passed = (varying["r_hat"] <= SETTINGS.max_r_hat) & (varying["ess"] >= SETTINGS.min_ess)
    return bool(len(varying) and passed.all())


def verdict(table: pd.DataFrame) -> str:
    worst = f" (R-hat {table['r_hat'].max():.2f}, ESS {table['ess'].min():,.0f})"
    return ("converged" if has_converged(table) else "not converged") + worst * bool(
        table["ess"].notna().any()
    )


def _is_constant(mean: float, sd: float) -> bool:
    return sd <= 1e-6 * abs(mean)  # float32's rounding
