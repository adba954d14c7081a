"""The tables and figures of docs/speed.md: python -m bench.mixed [PART ...]"""

import random
import sys
import time
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import fastrel
from bench.confidence import REAL, calibration, planted_cases, staying
from bench.graphs import DATA_DIR, load_graph
from fastrel import MMDCB, MMSB, SBM, datasets, metrics
from fastrel.models.links.evaluation import score_links
from fastrel.models.mixed.base import plan_of
from fastrel.models.mixed.fitting import in_graph_order, start_sampler
from fastrel.models.mixed.links import link_probabilities
from fastrel.models.mixed.start import default_model, starting_partition
from fastrel.sampling.chain import Chain

GRAPHS = {"NetScience": "netscience", "GrQc": "ca-grqc", "HepTh": "ca-hepth", "HepPh": "ca-hepph"}
FIGURES = Path(__file__).parents[1] / "docs" / "figures"
# Each method's colour is its sampler's, and its line its model's.
METHODS = {
    "MMDCB, CIR (default)": (partial(MMDCB, sampler="cir"), "C0", "-"),
    "MMDCB, SGRLD": (partial(MMDCB, sampler="sgrld"), "C1", "-"),
    "a-MMSB, CIR (default)": (partial(MMSB, sampler="cir"), "C0", "--"),
    "a-MMSB, SGRLD": (partial(MMSB, sampler="sgrld"), "C1", "--"),
    "a-MMSB, SVI": (partial(MMSB, sampler="svi"), "C2", "--"),
}


@cache
def graph_named(name):
    return load_graph(GRAPHS[name])[0]


def held_out_scores(model, graph, n_splits=1):
    """Means over the splits. `ratio` is the predicted links over the training links; a fit has one thread."""
    rows = []
    for seed in range(n_splits):
        split = fastrel.split_links(graph, random_state=seed)
        started = time.process_time()
        model.set_params(n_threads=1, device="cpu", progress=False).fit(split.train)
        seconds, found = time.process_time() - started, model.predict_links(split.test_pairs)
        scores = metrics.perplexity(split.test_labels, found), metrics.auc(split.test_labels, found)
        rows.append([*scores, model.expected_links_ / split.train.n_edges, seconds])
    return dict(zip(["perplexity", "auc", "ratio", "seconds"], np.mean(rows, axis=0), strict=True))


def circle_scores(name, n_seeds=5):
    import igraph

    graph, _ = load_graph(name)
    with np.load(DATA_DIR / f"{name}.npz") as arrays:
        nodes, numbers = arrays["cover"].T
    circles, rows = [set(nodes[numbers == number].tolist()) for number in np.unique(numbers)], []
    for seed in range(n_seeds):
        random.seed(seed)
        leiden = igraph.Graph(graph.n_nodes, graph.links).community_leiden("modularity", n_iterations=-1)
        found = MMDCB(random_state=seed).fit(graph).communities(), leiden, [x for x in leiden if len(x) > 1]
        rows.append([metrics.best_match_f1(circles, groups) for groups in found])
    return dict(zip(["MMDCB", "Leiden", "Leiden, no lone nodes"], np.mean(rows, axis=0), strict=True))


def show(rows):
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.round(4).to_string(), end="\n\n", flush=True)
    return table


def quality():
    for model in (MMDCB(50), MMDCB(50, n_sweeps=4)):
        print(model)
        show({name: held_out_scores(model, graph_named(name), 5) for name in GRAPHS})


def circles():
    show({name: circle_scores(name) for name in ("facebook-ego-348", "facebook-ego-1684")})


def convergence():
    """Four chains with otherwise default options. Each row has the worst of the reported quantities."""
    import networkx

    graphs = {"karate": fastrel.Graph(networkx.karate_club_graph().edges)}
    graphs |= {name: load_graph(name)[0] for name in ("football", "facebook-ego-348", "facebook-ego-1684")}
    MMDCB(2, n_chains=2, n_sweeps=4).fit(graphs["karate"])
    rows = {}
    for (name, graph), seed in product(graphs.items(), range(2)):
        started = time.process_time()
        model = MMDCB(n_chains=4, random_state=seed, n_threads=1, device="cpu").fit(graph)
        seconds, table = time.process_time() - started, model.diagnostics()
        rows[name, seed] = {"K": model.n_groups_, "sweeps": len(model.trace_) // 4, "seconds": seconds}
        rows[name, seed] |= {"R-hat": table["r_hat"].max(), "ESS": table["ess"].min()}
    show(rows)


def promises():
    """The held-out links among as many top links, over the sum of their probabilities. Two splits."""
    models = {"SBM": SBM(), "assortative SBM": SBM(assortative=True), "MMDCB": MMDCB(), "MMSB": MMSB()}
    rows = {}
    for name in ("football", "facebook-ego-348", "cora", "citeseer", "netscience", "ca-grqc", "polblogs"):
        splits = [fastrel.split_links(load_graph(name)[0], random_state=seed) for seed in range(2)]
        for kind, model in models.items():
            scores = pd.DataFrame([score_links(model.fit(split.train), split) for split in splits]).mean()
            rows.setdefault(name, {})[kind] = scores["precision"] / scores["promised"]
    show(rows)


def confidence():
    """Five planted groups, by mean degree and mixing; 0.8 is noise. Then how often sure nodes stay."""
    cases = planted_cases()
    graph, shares = datasets.mixed_membership(2000, 5, mean_degree=10, overlap=0.3)
    cases["overlapping"] = graph, shares.argmax(axis=1)
    for model in (MMDCB(5), MMDCB(), MMSB(5)):
        print(model)
        show({str(name): calibration(model, *case) for name, case in cases.items()})
    show({name: staying(MMDCB, load_graph(name)[0]) for name in REAL})


def recovery():
    rows = {}
    for n_nodes, n_groups, degree, overlap in [
        (600, 3, 20, 0.25),
        (1000, 5, 20, 0.25),
        (1000, 5, 40, 1.0),
        (3000, 10, 10, 0.25),
        (4000, 30, 20, 0.5),
    ]:
        draw = partial(
            fastrel.datasets.mixed_membership, n_nodes, n_groups, mean_degree=degree, overlap=overlap
        )
        rows[n_nodes, n_groups, degree, overlap] = [
            MMDCB().fit(draw(random_state=seed)[0]).n_groups_ for seed in range(5)
        ]
    print("K found, by nodes, true K, mean degree and Kα")
    show(rows)


def slides():
    """Perplexity from one chain: of its mean parameters, and of its samples' mean probability (Pal 2019)."""
    rows = {}
    for name in GRAPHS:
        split = fastrel.split_links(graph_named(name))
        graph, plan = split.train, plan_of(MMDCB(50, device="cpu"))
        adjacency, pairs = graph.adjacency(np.int8), graph.pair_positions(split.test_pairs)
        model = default_model(plan.likelihood, 50, adjacency)
        labels = starting_partition(plan.likelihood, adjacency, 50, 0)
        sampler, order = start_sampler(graph, model, plan, labels, np.random.default_rng(0))
        sampler.advance(40, averaging=False)
        trace, sampled = [], []
        for _ in range(plan.method.default_sweeps(adjacency)):
            trace.append(sampler.advance(1, averaging=True))
            sampled.append(link_probabilities(model, sampler.state(), np.argsort(order)[pairs]))
        chain = Chain([sampler.take_average()], np.concatenate(trace), 0, order)
        of_means = link_probabilities(model, in_graph_order(model, chain, graph).windows[0], pairs)
        rows[name] = {
            "mean parameters": metrics.perplexity(split.test_labels, of_means),
            "mean over samples": metrics.perplexity(split.test_labels, np.mean(sampled, axis=0)),
        }
    show(rows)


def bias():
    from tests.exact_sampler import exact_probabilities, two_groups

    adjacency, _ = two_groups()
    pairs, rows = np.column_stack(np.triu_indices(adjacency.shape[0], 1)), {}
    for likelihood, build, samplers in [
        ("degree-corrected", MMDCB, ["cir", "rld"]),
        ("assortative", MMSB, ["cir", "svi"]),
    ]:
        exact, again = (
            exact_probabilities(default_model(likelihood, 2, adjacency), adjacency, 100_000, seed)
            for seed in (0, 1)
        )
        found = {
            sampler: build(2, sampler=sampler).fit(adjacency).predict_links(pairs) for sampler in samplers
        }
        for sampler, probabilities in (found | {"exact, another seed": again}).items():
            errors = np.abs(probabilities - exact)
            rows[build.__name__, sampler] = {
                "mean error": errors.mean(),
                "largest": errors.max(),
                "total": probabilities.sum() / exact.sum(),
            }
    show(rows)


def draw(panels, name):
    """Each panel is (title, x label, y label, {method: (x, y)})."""
    import matplotlib.pyplot as plt

    n_rows, n_columns = len(panels), len(panels[0])
    size = (3 * n_columns, 2.6 * n_rows) if n_columns > 1 else (6.4, 3.8)
    figure, axes = plt.subplots(n_rows, n_columns, figsize=size, layout="constrained", squeeze=False)
    for axis, (title, x_label, y_label, curves) in zip(
        axes.flat, (x for row in panels for x in row), strict=True
    ):
        for method, points in curves.items():
            axis.plot(
                *points, color=METHODS[method][1], linestyle=METHODS[method][2], marker=".", label=method
            )
        axis.set(title=title, xlabel=x_label, ylabel=y_label)
        axis.grid(alpha=0.3)
    figure.legend(
        *axes.flat[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=5 if n_columns > 1 else 3,
        frameon=False,
    )
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / name, dpi=80)


def against_time():
    sweeps = (1, 4, 16, 50, 150, 400)
    table = show(
        {
            (method, count): held_out_scores(build(50, n_sweeps=count), graph_named("HepPh"))
            for method, (build, *_) in METHODS.items()
            for count in sweeps
        }
    )
    curves = {method: (table.loc[method, "seconds"], table.loc[method, "perplexity"]) for method in METHODS}
    draw(
        [[("HepPh, K=50", "seconds for the whole fit, one thread", "held-out perplexity", curves)]],
        "mixed-time.png",
    )


def against_groups():
    counts = (10, 25, 50, 100)
    table = show(
        {
            (name, method, count): held_out_scores(build(count), graph_named(name))
            for name in GRAPHS
            for method, (build, *_) in METHODS.items()
            for count in counts
        }
    ).sort_index()
    panels = [
        [
            (name, "K", label, {method: (counts, table.loc[name, method][measure]) for method in METHODS})
            for name in GRAPHS
        ]
        for measure, label in (("perplexity", "held-out perplexity"), ("auc", "AUC"))
    ]
    draw(panels, "mixed-groups.png")


PARTS = {
    part.__name__: part
    for part in (
        quality,
        circles,
        confidence,
        convergence,
        promises,
        recovery,
        slides,
        bias,
        against_time,
        against_groups,
    )
}

if __name__ == "__main__":
    MMDCB(3).fit(fastrel.datasets.mixed_membership()[0])  # loads the compiled code before anything is timed
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
