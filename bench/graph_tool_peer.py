"""For graph-tool's own Python, without fastrel: `python graph_tool_peer.py fit|score|layers FILE.npz`."""

import json
import sys
import time

import graph_tool.all as gt
import numpy as np


def fit(graph, seed):
    gt.seed_rng(seed)
    np.random.seed(seed)  # noqa: NPY002 (graph-tool draws from the global generator)
    start = time.process_time()
    state = gt.minimize_blockmodel_dl(graph)
    seconds = time.process_time() - start
    return {"seconds": seconds, "nats": state.entropy(), "groups": int(state.get_nonempty_B())}


def layers(job):
    """Three fits with the layers as edge covariates, and the length of the given partition."""
    graph, fits = gt.Graph(directed=True), []
    graph.add_vertex(len(job["labels"]))
    graph.add_edge_list(job["links"])
    options = {"ec": graph.new_ep("int", vals=job["layers"]), "layers": False}
    for seed in (1, 2, 3):
        gt.seed_rng(seed)
        start = time.process_time()
        state = gt.minimize_blockmodel_dl(graph, state=gt.LayeredBlockState, state_args=options)
        seconds = time.process_time() - start
        fits.append({"seconds": seconds, "nats": state.entropy(), "labels": state.get_blocks().a.tolist()})
    ours = gt.LayeredBlockState(graph, b=graph.new_vp("int", vals=job["labels"]), **options)
    return {"fits": fits, "ours": ours.entropy()}


def main(task, path):
    job = np.load(path)
    if task == "layers":
        return layers(job)
    graph = gt.Graph(directed=False)
    graph.add_vertex(len(job["labels"]))
    graph.add_edge_list(job["links"])
    if task == "fit":
        return [fit(graph, seed) for seed in (1, 2, 3)]
    return gt.BlockState(graph, b=graph.new_vp("int", vals=job["labels"])).entropy()


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
