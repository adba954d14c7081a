"""Convergence diagnostics: rank-normalised split R-hat and the bulk effective sample size."""

import numpy as np
import pandas as pd


def diagnose(trace: pd.DataFrame) -> pd.DataFrame:
    """`mean`, `sd`, `r_hat` and `ess` of each quantity in a model's `trace_`, after burn-in."""
    from arviz_stats.base import array_stats

    kept = trace[~trace["burn_in"]].drop(columns=["sweep", "burn_in"])
    n_chains = kept.pop("chain").nunique()
    rows = {}
    for name, column in kept.items():
        draws = column.to_numpy(np.float64).reshape(n_chains, -1)
        # A single chain is compared with itself, half against half.
        runs = draws if n_chains > 1 else draws[:, draws.size % 2 :].reshape(2, -1)
        with np.errstate(all="ignore"):  # a constant has no R-hat
            rows[name] = (
                draws.mean(),
                draws.std(),
                float(array_stats.rhat(runs)),
                float(array_stats.ess(draws)),
            )
    return pd.DataFrame.from_dict(rows, orient="index", columns=["mean", "sd", "r_hat", "ess"])
