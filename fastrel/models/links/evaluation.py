"""AUC, average precision, Hits@k and precision@k of a fitted model on held-out links."""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from fastrel.graph.splits import LinkSplit, PairNumbers
from fastrel.metrics import auc, hits
from fastrel.models.base import Model

HITS_AT = 20


def score_links(model: Model, split: LinkSplit) -> dict[str, float]:
    """Measures on the test pairs, and on the model's top links, as many as were held out.

    `precision` is the share of those that are test links, and `promised` is their mean probability.
    """
    train, labels, scores = split.train, split.test_labels, model.predict_links(split.test_pairs)
    numbers = PairNumbers(train)
    held_out = numbers.of(train.pair_positions(split.test_pairs[labels == 1]))
    # A split holds out both directions of a pair or neither, so pairs are ranked by their likelier direction.
    pairs, probabilities = model._best_links(
        2 * len(held_out) + train.n_edges if train.directed else len(held_out)
    )
    ranked = pd.Series(probabilities, numbers.of(pairs))
    top = ranked[~(ranked.index.duplicated() | ranked.index.isin(numbers.of(train.links)))].iloc[
        : len(held_out)
    ]
    return {
        "AUC": auc(labels, scores),
        "AP": float(average_precision_score(labels, scores)),
        f"Hits@{HITS_AT}": hits(labels, scores, HITS_AT),
        "precision": float(np.mean(top.index.isin(held_out))),
        "promised": float(top.mean()),
    }
