"""A signed or multilayer network as one graph of positive weights for each layer and sign."""

from typing import Any, NamedTuple

from fastrel.graph.graph import Graph

MOST_LAYERS = 64  # a column with more values is hardly a kind of link, and each takes a block matrix


class Layer(NamedTuple):
    name: Any  # None if the network has no layers
    sign: int
    graph: Graph  # on all nodes, with the sizes of the weights, summed over times


def has_layers(graph: Graph) -> bool:
    """Whether there are several layers, and few enough to be kept apart."""
    return 1 < len(graph.layer_names or ()) <= MOST_LAYERS


def split_layers(graph: Graph) -> list[Layer]:
    """Those that have a link, or else the graph itself. A pair's sign is that of its total in the layer."""
    wholes: dict[Any, Graph] = {None: graph}
    if has_layers(graph):
        names = enumerate(graph.layer_names or ())
        wholes = {name: graph.with_events(graph.layers == number) for number, name in names}
    layers = []
    for name, whole in wholes.items():
        whole = whole.static()
        layers.append(Layer(name, 1, whole.positive()))
        if whole.weights is not None and whole.signed:
            layers.append(Layer(name, -1, whole._replace(weights=-whole.weights).positive()))
    return [layer for layer in layers if layer.graph.n_edges] or layers[:1]
