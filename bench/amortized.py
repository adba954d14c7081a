"""Print the tables of docs/speed.md: `python -m bench.amortized [paper] [families] [noise] [speed]`.

`speed` needs GRAPH_TOOL_PYTHON to name a Python that has graph-tool.
"""

import argparse
import warnings
from contextlib import suppress
from functools import partial
from itertools import count, islice

import networkx as nx
import numpy as np

import fastrel
from bench.graphs import load_graph
from bench.sbm import graph_tool, header, row, timed
from fastrel.datasets import chinese_restaurant
from fastrel.metrics import accuracy, auc, davies_bouldin, nmi

FIRST_SEED = 1000  # the design was checked on lower seeds
SCENARIOS = {"s1": (200, 4), "s2": (400, 6)}


def restaurants(scenario, seeds):
    return zip(*(chinese_restaurant(*SCENARIOS[scenario], random_state=seed) for seed in seeds), strict=True)


def held_out_auc(label, graph):
    """A hidden pair scores the density of links between its ends' groups."""
    split = fastrel.split_links(graph)
    labels = label(split.train)
    sizes, links = np.bincount(labels), np.zeros((labels.max() + 1,) * 2)
    np.add.at(links, tuple(labels[split.train.links].T), 1)
    densities = (links + links.T + 0.5) / (np.outer(sizes, sizes) - np.diag(sizes) + 1)
    return auc(split.test_labels, densities[tuple(labels[split.test_pairs].T)])


def scenario_scores(model, graphs, truths):
    """Mean DBI, ACC, NMI, AUC and seconds."""
    found, seconds = timed(model.partition, graphs)
    parted = [
        (codes, labels) for codes, labels in zip(model.embed(graphs), found, strict=True) if labels.any()
    ]
    return [
        np.mean([davies_bouldin(*pair) for pair in parted]),
        *(np.mean(list(map(measure, truths, found))) for measure in (accuracy, nmi)),
        np.mean([held_out_auc(model.partition, graph) for graph in graphs]),
        seconds / len(graphs),
    ]


def paper(n_seeds, n_graphs=30):
    """Table 1. Each seed has its own 200 training graphs, all of scenario s1, and its own test graphs."""
    header("scenario", "DBI", "ACC", "NMI", "AUC", "seconds a graph", "seconds of training")
    scores = {scenario: [] for scenario in SCENARIOS}
    for seed in range(FIRST_SEED, FIRST_SEED + n_seeds):
        seeds = count(1000 * seed)
        graphs, truths = restaurants("s1", islice(seeds, 200))
        model, seconds = timed(partial(fastrel.train_darm, partitions=truths, random_state=seed), graphs)
        for scenario, rows in scores.items():
            rows.append([*scenario_scores(model, *restaurants(scenario, islice(seeds, n_graphs))), seconds])
    for scenario, rows in scores.items():
        means, spreads = np.mean(rows, axis=0), np.std(rows, axis=0)
        cells = (f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(means[:4], spreads, strict=False))
        row(scenario, *cells, f"{means[4]:.3f}", f"{means[5]:.0f}")


def with_groups(graph, groups):
    labels = np.empty(len(graph), int)
    for number, members in enumerate(groups):
        labels[list(members)] = number
    return fastrel.Graph(np.array(graph.edges), nodes=np.arange(len(graph))), labels


def lfr(n_nodes, degree, sizes, mu, seed):
    options = {"average_degree": degree, "max_degree": min(50, n_nodes // 5), "max_iters": 200}
    for attempt in count(100 * seed):
        with suppress(nx.ExceededMaxIterations):
            graph = nx.LFR_benchmark_graph(
                n_nodes, 2.5, 1.5, mu, min_community=sizes[0], max_community=sizes[1], seed=attempt, **options
            )
            return with_groups(
                graph, dict.fromkeys(frozenset(group) for _, group in graph.nodes("community"))
            )


def gaussian(n_nodes, size, inside, outside, seed):
    graph = nx.gaussian_random_partition_graph(n_nodes, size, 4, inside / size, outside / n_nodes, seed=seed)
    return with_groups(graph, graph.graph["partition"])


def caveman(n_caves, size, rewired, seed):
    graph = nx.relaxed_caveman_graph(n_caves, size, rewired, seed=seed)
    return with_groups(graph, np.arange(n_caves * size).reshape(n_caves, size))


LFR_SHAPES = [(100, 8, (20, 40)), (300, 10, (20, 60)), (1000, 6, (20, 100)), (1000, 15, (20, 100))]
LFR_SHAPES += [(2000, 10, (100, 500)), (5000, 15, (20, 100))]
FAMILIES = [
    *(("LFR", partial(lfr, *shape, mu)) for shape in LFR_SHAPES for mu in (0.1, 0.3)),
    *(("LFR", partial(lfr, n_nodes, 15, (20, 100), 0.45)) for n_nodes in (1000, 5000)),
    ("Gaussian partition", partial(gaussian, 200, 25, 8, 3)),
    ("Gaussian partition", partial(gaussian, 2000, 60, 8, 6)),
    ("relaxed caveman", partial(caveman, 12, 10, 0.3)),
    ("relaxed caveman", partial(caveman, 400, 12, 0.3)),
]


def beside_the_sbm(name, examples, model):
    """The SBM's score is that of the better of its two kinds."""
    scores = []
    for graph, truth in examples:
        rivals = [fastrel.SBM(assortative=kind).fit_predict(graph) for kind in (True, False)]
        labels = model.partition(graph)
        sizes = graph.n_nodes, 2 * graph.n_edges / graph.n_nodes, len(set(truth))
        mixing = np.mean(np.diff(truth[graph.links]) != 0)
        scores.append(
            [*sizes, mixing, labels.max() + 1, nmi(truth, labels), *map(partial(nmi, truth), rivals)]
        )
    n_nodes, degree, n_groups, mixing, n_found, ours, *theirs = np.mean(scores, axis=0)
    cells = (
        f"{n_nodes:,.0f} {degree:.0f} {mixing:.2f} {n_groups:.0f} {n_found:.0f} {ours:.3f} {max(theirs):.3f}"
    )
    row(name, *cells.split())


def families(n_seeds):
    header("graph", "nodes", "mean degree", "links between groups", "groups", "found", "NMI", "the SBM's")
    model = fastrel.DaRM.pretrained()
    for name, draw in FAMILIES:
        beside_the_sbm(name, map(draw, range(FIRST_SEED, FIRST_SEED + n_seeds)), model)
    for name in ("football", "email-eu-core", "polblogs"):
        beside_the_sbm(name, [load_graph(name)], model)


def power_law(n_nodes, degree, seed):
    degrees = np.minimum(1 + np.random.default_rng(seed).pareto(1.5, n_nodes), n_nodes / degree)
    return nx.expected_degree_graph(degrees * degree / degrees.mean(), seed=seed, selfloops=False)


NOISE = {
    "Erdős–Rényi": lambda n_nodes, degree, seed: nx.gnm_random_graph(n_nodes, n_nodes * degree // 2, seed),
    "regular": lambda n_nodes, degree, seed: nx.random_regular_graph(degree, n_nodes, seed),
    "power-law degrees": power_law,
    "preferential attachment": lambda n_nodes, degree, seed: nx.barabasi_albert_graph(
        n_nodes, degree // 2, seed
    ),
}


def noise(n_seeds):
    sizes, model = (100, 300, 1000, 5000), fastrel.DaRM.pretrained()
    header("graphs with one group found", *(f"{n_nodes:,} nodes" for n_nodes in sizes))
    cases = [(degree, FIRST_SEED + seed) for degree in (4, 10, 20) for seed in range(n_seeds)]
    for name, draw in NOISE.items():
        found = (model.partition([draw(n_nodes, *case) for case in cases]) for n_nodes in sizes)
        row(name, *(f"{sum(not labels.any() for labels in batch)} of {len(cases)}" for batch in found))


def speed(n_seeds):
    header("LFR graphs of", "DaRM, ms a graph", "graph-tool", "times faster", "fastrel's SBM")
    model = fastrel.DaRM.pretrained(n_threads=1)
    for shape in (LFR_SHAPES[number] for number in (0, 1, 3, 5)):
        examples = [lfr(*shape, 0.2, FIRST_SEED + seed) for seed in range(n_seeds)]
        graphs = [graph for graph, _ in examples]
        model.partition(graphs[0]), fastrel.SBM().fit(graphs[0])
        ours = timed(model.partition, graphs)[1] / n_seeds
        peer = np.mean([np.median([run["seconds"] for run in graph_tool("fit", *one)]) for one in examples])
        sbm = np.mean([timed(fastrel.SBM().fit, graph)[1] for graph in graphs])
        row(
            f"{shape[0]:,} nodes",
            f"{1e3 * ours:.0f}",
            f"{1e3 * peer:,.0f}",
            f"{peer / ours:.0f}",
            f"{1e3 * sbm:.0f}",
        )


TABLES = {table.__name__: table for table in (paper, families, noise, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), metavar="|".join(TABLES))
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", fastrel.Notice)
    for name in options.tables:
        TABLES[name](options.seeds)
        print()
