"""Small fitted models whose pages have known contents."""

import json
import re
from itertools import combinations

import numpy as np
import pandas as pd

from fastrel import Graph
from tests.given import Given

SALES = ["Søren Kierkegaard", "O'Brien, Mary-Ann", "Łukasz Weiß", *(f"seller {n}" for n in range(7))]
LEGAL = [f"lawyer {n}" for n in range(45)]


class Suggesting(Given):
    """It also suggests the links that it is told: rows of source, target and probability."""

    _uses_weights = _uses_signs = _uses_layers = _uses_times = True

    def __init__(self, labels, memberships=None, suggested=()):
        super().__init__(labels, memberships)
        self.suggested = suggested

    def top_links(self, k):
        return pd.DataFrame(list(self.suggested), columns=["source", "target", "probability"])


def office():
    """Legal is a ring of 45. Sales is a clique of 10, with 45 links inside and one to each lawyer."""
    ring = list(zip(LEGAL, np.roll(LEGAL, 1).tolist(), strict=True))
    across = [(SALES[n % 9], lawyer) for n, lawyer in enumerate(LEGAL)]
    people = {"team": ["legal"] * 45 + ["sales"] * 10, "pay": [*range(1000, 1054), None]}
    graph = Graph(
        [*ring, *combinations(SALES, 2), *across], nodes=LEGAL + SALES, attributes=pd.DataFrame(people)
    )
    labels = np.repeat([0, 1], [45, 10])
    memberships = np.eye(2)[labels]
    memberships[0] = 0.74, 0.26
    suggested = [("lawyer 0", "lawyer 2", 0.7), ("lawyer 1", SALES[0], 0.5), ("lawyer 9", "lawyer 30", 0.02)]
    return Suggesting(labels, memberships, suggested).fit(graph)


def rings(n_groups, size, **options):
    """Each group is a ring, and its first node is linked to the next group's."""
    nodes = np.arange(n_groups * size).reshape(n_groups, size)
    links = np.r_[np.c_[nodes.ravel(), np.roll(nodes, 1, axis=1).ravel()], np.c_[nodes[:-1, 0], nodes[1:, 0]]]
    return Suggesting(nodes.ravel() // size).fit(Graph(links, **options))


def data_of(html):
    return json.loads(re.search('application/json">(.*?)</script>', html)[1])


def text_of(html):
    """The words of the page before its script runs."""
    body = html[html.index("<main>") : html.index("</main>")]
    return " ".join(re.sub("<[^>]*>", " ", body).split())
