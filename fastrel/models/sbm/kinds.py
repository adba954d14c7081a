"""Which blockmodel fits a signed or multilayer graph, and what the user is told of that."""

from collections.abc import Callable

from fastrel.graph import Graph
from fastrel.graph.layers import MOST_LAYERS, has_layers, split_layers


def seeks_communities(
    graph: Graph, assortative: bool, distribution: str, notify: Callable[[str], None]
) -> bool:
    """Negative links push their ends apart, which only communities allow for.

    Where the graph or the options call for the general model, the negative links are a layer of their own.
    """
    if len(graph.layer_names or ()) > MOST_LAYERS:
        notify(f"SBM keeps up to {MOST_LAYERS} layers apart: it fits the union of these")
    if not graph.signed:
        return assortative
    has_ties = any(layer.sign > 0 for layer in split_layers(graph))
    if assortative and not has_ties:
        raise ValueError("communities need positive links, and this graph has none: use the general SBM")
    if assortative or not has_ties or graph.bipartite or has_layers(graph) or distribution == "bernoulli":
        return assortative
    notify(
        "negative links push their ends apart, so SBM looks for communities, as with assortative=True. "
        "For any pattern of signs, give the sign as each link's layer"
    )
    return True
