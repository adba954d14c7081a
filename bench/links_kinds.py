"""The parts of `bench.links` for two modes, time, links' values, new nodes and suspicious links."""

import time

import numpy as np
import pandas as pd
import scipy.sparse as sp

import fastrel
from bench.graphs import DATA_DIR, load_graph
from fastrel.models.links.baselines import RecentActivity
from fastrel.models.links.evaluation import score_links

EASE_PENALTIES = 3 * 10 ** np.arange(0, 4.1, 0.25)


def two_mode_table(name):
    """`GRAPH[:ROWS]` reads a graph's features as links. A path is a table of user, item and rating."""
    if "/" in name:
        users, items, ratings = pd.read_csv(name, sep="\t").to_numpy().T[:3]
        return sp.coo_array((ratings.astype(float), (pd.factorize(users)[0], pd.factorize(items)[0])))
    name, _, n_rows = name.partition(":")
    return sp.coo_array(load_graph(name)[0].features[: int(n_rows or 2**31)])


def ndcg(lists, hidden):
    """The mean NDCG@10 of each row's ten columns, over the rows that have a hidden link."""
    discounts, counts = 1 / np.log2(np.arange(2, 12)), hidden.sum(axis=1)
    gains = np.take_along_axis(hidden, lists, axis=1) @ discounts
    return np.mean((gains / discounts.cumsum()[counts.clip(1, 10) - 1])[counts > 0])


def best_ease(links, hidden):
    """EASE's NDCG@10 at the penalty that is best on the hidden links. One SVD serves all the penalties."""
    is_wide = links.shape[0] < links.shape[1]
    tall = links.T if is_wide else links
    squares, axes = np.linalg.eigh((tall.T @ tall).astype(np.float64))
    squares, axes = squares[squares > 1e-3].astype(np.float32), axes[:, squares > 1e-3].astype(np.float32)
    left, right = (axes, tall @ axes / np.sqrt(squares))[:: 1 if is_wide else -1]
    best = 0
    for penalty in EASE_PENALTIES:
        shrunk = squares / (squares + np.float32(penalty))
        scores = np.where(
            links > 0, -np.inf, (left * shrunk * np.sqrt(squares)) @ right.T / (1 - right**2 @ shrunk)
        )
        lists = np.argpartition(-scores, 10, axis=1)[:, :10]
        order = np.argsort(-np.take_along_axis(scores, lists, axis=1), axis=1)
        if (score := ndcg(np.take_along_axis(lists, order, axis=1), hidden)) < 0.97 * best:
            break
        best = max(best, score)
    return best


def two_mode(name, seed):
    """With a quarter of the links hidden, ten suggestions for each row."""
    table = two_mode_table(name)
    is_kept, (n_rows, n_columns) = np.random.default_rng(seed).random(table.nnz) >= 0.25, table.shape
    ends, weights = np.column_stack([table.row, table.col]), table.data[is_kept]
    links, hidden = np.zeros(table.shape, np.float32), np.zeros(table.shape, bool)
    links[*ends[is_kept].T], hidden[*ends[~is_kept].T] = 1, True
    nodes = [(0, row) for row in range(n_rows)] + [(1, column) for column in range(n_columns)]
    row = {"EASE": best_ease(links, hidden)}
    for label, given in [("LinkPredictor", None)] + [("with weights", weights)] * bool(np.ptp(weights)):
        graph, start = (
            fastrel.Graph(ends[is_kept], nodes=nodes, weights=given, bipartite=True),
            time.process_time(),
        )
        top = fastrel.LinkPredictor(missing=0.25).fit(graph).top_links(10, nodes=nodes[:n_rows])
        row[label] = ndcg(top.target.to_numpy(int).reshape(-1, 10), hidden)
        row[f"{label}, seconds"] = time.process_time() - start
    return row | {"found": hidden[top.source, top.target].sum(), "promised": top.probability.sum()}


def next_links(name, seed):
    """Trained on the first 80% of the events: the later new pairs in the top 1,000, either way round.

    With `GRAPH:directed` a link counts only in its own direction, and an answer to a one-way link is new.
    """
    name, _, kind = name.partition(":")
    directed, pair = (True, tuple) if kind else (False, frozenset)
    with np.load(DATA_DIR / f"{name}.npz") as arrays:
        edges, times, weights = arrays["edges"], arrays["times"], arrays.get("weights")
    cut, nodes = int(0.8 * len(edges)), np.arange(edges.max() + 1)
    later = set(map(pair, edges[cut:].tolist())) - set(map(pair, edges[:cut].tolist()))
    graph = fastrel.Graph(
        edges[:cut],
        nodes=nodes,
        times=times[:cut],
        weights=None if weights is None else weights[:cut],
        directed=directed,
    )
    models = {
        "LinkPredictor": fastrel.LinkPredictor(
            random_state=seed, missing=len(later) / (len(later) + graph.n_edges)
        ).fit(graph),
        "without times": fastrel.LinkPredictor(random_state=seed).fit(graph.static()),
        "recent activity": RecentActivity().fit(graph),
    }
    tops = {label: model.top_links(1000) for label, model in models.items()}
    found = {
        label: len(later & set(map(pair, zip(top.source, top.target, strict=True))))
        for label, top in tops.items()
    }
    return found | {"promised": tops["LinkPredictor"].probability.sum()}


def values(name, seed):
    """A random split of a graph with weights, signs or layers, fitted with and without them."""
    path = DATA_DIR / name if "." in name else DATA_DIR / f"{name}.npz"
    graph = fastrel.read_graph(path)
    split = fastrel.split_links(graph if graph.times is None else graph.static(), random_state=seed)
    row, k = {}, split.test_labels.sum()
    for label, train in (("with", split.train), ("without", split.train.positive().unweighted())):
        scores = score_links(fastrel.LinkPredictor().fit(train), split)
        row |= {f"AUC {label}": scores["AUC"], f"found {label}": k * scores["precision"]}
    return {"k": k} | row


def new_nodes(name, seed):
    """A tenth of the nodes lose all their links. Each is then asked for its five likeliest."""
    graph, rng = load_graph(name)[0], np.random.default_rng(seed)
    nodes = rng.choice(graph.n_nodes, graph.n_nodes // 10, replace=False)
    model = fastrel.LinkPredictor().fit(graph.with_links(~np.isin(graph.links, nodes).any(axis=1)))
    top = model.top_links(5, nodes=nodes)
    return {"right": graph.adjacency()[top.source, top.target].mean(), "promised": top.probability.mean()}


def suspicious(name, seed):
    """With 1% of random links added: how many of them are among as many least likely links."""
    graph = load_graph(name)[0]
    pairs = fastrel.split_links(graph, test=0.01, random_state=seed)
    added = pairs.test_pairs[pairs.test_labels == 0]
    graph = fastrel.Graph(np.r_[graph.links, added], nodes=graph.nodes, features=graph.features)
    is_added = fastrel.Graph(added, nodes=graph.nodes).adjacency()
    head, links = fastrel.LinkPredictor().fit(graph).suspicious_links(len(added)), graph.adjacency()
    scores = (links[graph.links[:, 0]] * links[graph.links[:, 1]]) @ (1 / np.maximum(links.sum(axis=1), 1))
    last, theirs = np.sort(scores)[len(added) - 1], scores[is_added[*graph.links.T] > 0]
    tied_share = (len(added) - np.sum(scores < last)) / np.sum(scores == last)
    return {
        "added": len(added),
        "found": is_added[head.source, head.target].sum(),
        "promised": (1 - head.probability).sum(),
        "found by resource allocation": np.sum(theirs < last) + tied_share * np.sum(theirs == last),
    }


# For each part: the measure of one graph and seed, and the graphs of its table.
PARTS = {
    "two-mode": (
        two_mode,
        ["amazon-photo:1000", "wiki:800", "cora:1200", "citeseer:1500", "acm:1000", "flickr-attr:2000"],
    ),
    "time": (
        next_links,
        ["college-msg", "bitcoin-alpha", "high-school", "college-msg:directed", "bitcoin-alpha:directed"],
    ),
    "values": (values, ["pbmc", "raw/USAir97.net", "lazega", "bitcoin-alpha"]),
    "new-nodes": (new_nodes, ["cora", "citeseer", "wiki", "acm", "facebook-ego-1684"]),
    "suspicious": (suspicious, ["cora", "ca-grqc", "polblogs", "email-eu-core", "facebook-ego-1684"]),
}
