"""Whether confidences come true. `python -m bench.confidence` prints the SBM's tables."""

from functools import partial

import numpy as np
import pandas as pd

from bench.graphs import load_graph
from fastrel import SBM, datasets
from fastrel.partition import match_groups

LEVELS = [(20, 0.5), (10, 0.3), (10, 0.45), (10, 0.5), (10, 0.55), (3, 0.15), (3, 0.3), (10, 0.8)]
REAL = ["football", "facebook-ego-348", "polblogs", "cora", "email-eu-core"]


def planted_cases():
    """Five planted groups, by mean degree and mixing; 0.8 is noise."""
    return {x: datasets.planted_partition(2000, 5, mean_degree=x[0], mixing=x[1]) for x in LEVELS}


def calibration(model, graph, truth):
    """The accuracy, the mean confidence, and the largest gap between the two in a tenth of the nodes."""
    found = model.fit(graph).to_frame()["confidence"].to_numpy()
    is_right = match_groups(model.labels_, truth)[model.labels_] == truth
    # Planted groups are runs of nodes, so ties in their order would make tenths of single groups.
    ties = np.random.default_rng(0).random(len(found))
    tenths = np.array_split(np.lexsort((ties, found)), 10)
    gap = max(abs(found[nodes].mean() - is_right[nodes].mean()) for nodes in tenths)
    return {"K": model.n_groups_, "accuracy": is_right.mean(), "confidence": found.mean(), "worst tenth": gap}


def staying(build, graph, n_seeds=3):
    """The share of nodes above 0.95, and how often fits with other seeds keep those with their group."""
    first, *others = (build(random_state=seed).fit(graph) for seed in range(n_seeds))
    is_sure = first.to_frame()["confidence"].to_numpy() > 0.95
    stays = np.mean([match_groups(x.labels_, first.labels_)[x.labels_] == first.labels_ for x in others], 0)
    return {"above .95": is_sure.mean(), "stay": stays[is_sure].mean() if is_sure.any() else np.nan}


if __name__ == "__main__":
    cases = planted_cases()
    for assortative in (True, False):
        build = partial(SBM, assortative=assortative)
        for model in (build(5), build()):
            rows = {str(name): calibration(model, *case) for name, case in cases.items()}
            print(model.get_params()["n_groups"] or "inferred", "groups,", f"{assortative=}")
            print(pd.DataFrame(rows).T.round(3), flush=True)
        names = [*REAL, "wiki", "ca-grqc", *["pubmed", "amazon-photo"] * assortative]
        print(pd.DataFrame({name: staying(build, load_graph(name)[0], 6) for name in names}).T.round(3))
