"""How often each test rejects a true null, on graphs of every kind: `python -m bench.null_p_values`."""

import warnings

import numpy as np

import fastrel
from tests.statistics.cases import KINDS, random_graph

N_GRAPHS = 40  # of each kind


def p_values(kind, seed):
    graph, halves = random_graph(kind, seed)
    forced, inferred = (fastrel.SBM(n_groups, assortative=True).fit(graph) for n_groups in (3, None))
    shuffled = np.random.default_rng(seed).permutation(halves)
    return {
        "evidence, a random column": fastrel.evidence(graph, shuffled, random_state=seed).p_value,
        "significance, three groups forced": forced.significance(19, random_state=seed).p_value,
        "significance, groups inferred": inferred.significance(19, random_state=seed).p_value,
        "evidence, misused on the forced groups": fastrel.evidence(graph, forced, random_state=seed).p_value,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", fastrel.Notice)
    rows = [p_values(kind, N_GRAPHS * at + run) for at, kind in enumerate(KINDS) for run in range(N_GRAPHS)]
    for test in rows[0]:
        found = np.array([row[test] for row in rows]).reshape(len(KINDS), N_GRAPHS)
        by_kind = dict(zip(KINDS, (found <= 0.05).sum(axis=1).tolist(), strict=True))
        print(
            f"{test}: p ≤ 0.05 in {np.mean(found <= 0.05):.1%}, ≤ 0.25 in {np.mean(found <= 0.25):.1%}",
            by_kind,
        )
