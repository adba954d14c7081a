"""The graphs on which the pretrained weights have been measured."""

from typing import NamedTuple

from fastrel.graph import Graph


class TrustedRange(NamedTuple):
    least_nodes: int
    most_nodes: int
    least_degree: float

    def require(self, graph: Graph, name: str) -> None:
        mean_degree = 2 * graph.n_edges / graph.n_nodes
        if graph.bipartite:
            found = "is bipartite"
        elif not self.least_nodes <= graph.n_nodes <= self.most_nodes:
            found = f"has {graph.n_nodes:,} nodes"
        elif mean_degree < self.least_degree:
            found = f"has a mean degree of {int(100 * mean_degree) / 100:g}"
        else:
            return
        raise ValueError(
            f"{name} {found}, and the pretrained DaRM is trusted only on graphs of {self.least_nodes:,} to "
            f"{self.most_nodes:,} nodes of one kind, with a mean degree of at least {self.least_degree:g}; "
            "use train_darm(graph)"
        )


TRUSTED = TrustedRange(30, 5000, 2.5)
