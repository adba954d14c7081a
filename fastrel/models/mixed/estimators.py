"""MMDCB and MMSB as scikit-learn estimators."""

import os
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from fastrel._checks import check_choice, check_integer
from fastrel.graph import Graph
from fastrel.io import stored
from fastrel.models.links.products import from_blocks
from fastrel.models.links.ranking import Proposer
from fastrel.models.links.structure import Structure
from fastrel.models.mixed.links import expected_links, link_probabilities, links_to_expect, matched, of_nodes
from fastrel.models.mixed.start import default_model, start_state, without_overlaps
from fastrel.models.resuming import Resumable
from fastrel.models.sbm import SBM
from fastrel.models.sbm.communities import find_communities
from fastrel.ops.pairs import TRACE_COLUMNS, Blockmodel, State
from fastrel.sampling.alignment import aligned, reordered
from fastrel.sampling.chain import Chain, Stream, chain_streams, run_chain
from fastrel.sampling.diagnostics import diagnose
from fastrel.sampling.methods import METHODS
from fastrel.sampling.progress import Progress
from fastrel.sampling.sampler import Sampler

# An exact gradient visits all N² pairs, thousands of times.
_MAX_EXACT_NODES = 2000
# Labels switch within a chain only on small graphs, where a few separate means cost little.
_MAX_WINDOWS, _WINDOW_CELLS = 10, 1 << 18


class MixedMembership(Resumable):
    """What the mixed-membership models share. A subclass names its `_likelihood`."""

    _stored = stored.fields(
        _model=stored.Record(Blockmodel, n_groups=stored.Count("K")),
        _windows=stored.Several(
            stored.Record(
                State,
                memberships=stored.Floats("N K"),
                corrections=stored.Floats("N"),
                strengths=stored.Floats("* K"),
                degree_prior=stored.Floats("2"),
            )
        ),
        expected_links_=float,
        trace_=stored.Table(),
    )

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        sampler: str = "cir",
        n_sweeps: int | None = None,
        n_chains: int = 1,
        batch_size: int | None = None,
        checkpoint: str | os.PathLike | None = None,
        random_state: int | None = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            n_groups, random_state=random_state, device=device, n_threads=n_threads, progress=progress
        )
        self.sampler = sampler
        self.n_sweeps = n_sweeps
        self.n_chains = n_chains
        self.batch_size = batch_size
        self.checkpoint = checkpoint

    @property
    def _likelihood(self) -> str:
        raise NotImplementedError

    def predict_links(self, pairs: Any) -> np.ndarray:
        """The posterior probability of a link for each row of M×2 ids.

        It is 0 for a node with itself, and for two nodes on one side of a bipartite graph.
        """
        check_is_fitted(self, "labels_")
        positions = self.graph_.pair_positions(pairs)
        total = sum(link_probabilities(self._model, window, positions) for window in self._windows)
        first, second = (positions if self.graph_.sides is None else self.graph_.sides[positions]).T
        return np.where(first == second, 0.0, total / len(self._windows))

    def diagnostics(self) -> pd.DataFrame:
        """`mean`, `sd`, `r_hat` and `ess` (effective sample size) of the quantities in `trace_`."""
        check_is_fitted(self, "labels_")
        return diagnose(self.trace_)

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("sampler", self.sampler, METHODS)
        check_integer("n_sweeps", self.n_sweeps, 1, optional=True)
        check_integer("n_chains", self.n_chains, 1)
        check_integer("batch_size", self.batch_size, 1, optional=True)
        if self.sampler == "svi" and self._likelihood != "assortative":
            raise ValueError("sampler='svi' fits only MMSB(assortative=True)")
        if self.batch_size is not None and not METHODS[self.sampler].takes_batches:
            raise ValueError(f"sampler={self.sampler!r} moves all nodes at once, so batch_size must be None")

    def _check_graph(self, graph: Graph) -> None:
        super()._check_graph(graph)
        if METHODS[self.sampler].is_exact and graph.n_nodes > _MAX_EXACT_NODES:
            raise ValueError(
                f"sampler={self.sampler!r} visits every pair in each step, and takes at most "
                f"{_MAX_EXACT_NODES:,} nodes, not {graph.n_nodes:,}; use sampler='cir'"
            )

    def _fit(self, graph: Graph) -> None:
        self._check_memory(graph, int(self.n_groups or 1))
        ranks, adjacency = self._ranks, graph.adjacency()
        progress = Progress(self._open_checkpoint(graph), ranks)
        streams = chain_streams(progress.seed, self.n_chains)
        if progress.n_groups is None and self.n_groups is None:  # the first chain's partition decides
            labels = self._partition(adjacency, None, streams[0].partition_seed)
            progress.n_groups = ranks.gather(int(labels.max()) + 1)[0]
            progress.labels = None if ranks.rank else labels
        model = default_model(self._likelihood, progress.n_groups or int(self.n_groups or 1), adjacency)
        self._check_memory(graph, model.n_groups)
        own = streams[ranks.rank :: ranks.size]
        with self._progress(total=self.n_sweeps and int(self.n_sweeps) * len(own), unit="sweep") as bar:
            for turn in range(-(-len(streams) // ranks.size)):
                if len(progress.finished) == turn < len(own):
                    progress.finish(self._run_chain(adjacency, model, own[turn], progress, bar.update))
                progress.wait()
        progress.save()
        by_rank = ranks.gather(progress.finished)
        self._summarize(model, [by_rank[at % ranks.size][at // ranks.size] for at in range(len(streams))])

    def _partition(self, adjacency: sp.csr_array, n_groups: int | None, seed: int) -> np.ndarray:
        if self._likelihood == "full":  # its groups may avoid each other
            blocks = SBM(n_groups, degree_corrected=False, random_state=seed, progress=False)
            return blocks.fit_predict(adjacency)
        labels = find_communities(adjacency, n_groups, seed)
        return labels if n_groups else without_overlaps(adjacency, labels)

    def _run_chain(
        self, adjacency: sp.csr_array, model: Blockmodel, stream: Stream, progress: Progress, report: Any
    ) -> Chain:
        if progress.labels is None:  # Each chain has a start of its own, or their agreement would say little.
            progress.labels = self._partition(adjacency, model.n_groups, stream.partition_seed)
        progress.keep()
        # With each group's nodes side by side, most of a node's partners are already in the cache.
        order = np.argsort(progress.labels, kind="stable")
        adjacency = adjacency[order][:, order]
        adjacency.sort_indices()
        start = start_state(model, adjacency, progress.labels[order])
        sampler = METHODS[self.sampler].start(
            adjacency, model, start, stream.rng, self.batch_size, str(self.device)
        )
        del start
        chain = self._sample(sampler, adjacency, progress, report)
        del sampler
        return self._in_graph_order(model, chain, order)

    def _sample(self, sampler: Sampler, adjacency: sp.csr_array, progress: Progress, report: Any) -> Chain:
        n_burn_in, n_sweeps = None, METHODS[self.sampler].default_sweeps(adjacency)
        if self.n_sweeps is not None:
            n_burn_in = int(self.n_sweeps) // 4
            n_sweeps = int(self.n_sweeps) - n_burn_in
        n_windows = _n_windows(adjacency.shape[0], sampler.kernel.model.n_groups)
        return run_chain(
            sampler,
            n_sweeps,
            n_windows,
            n_burn_in=n_burn_in,
            report=report,
            keep=progress.keep,
            snapshot=progress.snapshot,
        )

    def _in_graph_order(self, model: Blockmodel, chain: Chain, order: np.ndarray) -> Chain:
        """From a chain that ran on the nodes in `order`. Its means are calibrated on the way."""
        sides, back = self.graph_.sides, np.argsort(order)
        n_links = links_to_expect(model, chain, self.graph_.n_edges)
        windows = matched(model, chain.windows, n_links, None if sides is None else sides[order])
        return chain._replace(windows=[of_nodes(window, back) for window in windows])

    def _summarize(self, model: Blockmodel, chains: list[Chain]) -> None:
        windows = aligned([window for chain in chains for window in chain.windows])
        memberships = sum((window.memberships for window in windows[1:]), windows[0].memberships)
        order = self._set_groups(np.argmax(memberships, axis=1), memberships)
        self._model, self._windows = model, [reordered(window, order) for window in windows]
        self.expected_links_ = float(
            np.mean([expected_links(model, window, self.graph_.sides) for window in windows])
        )
        self.trace_ = trace_frame(model, chains)

    def _link_proposers(self, structure: Structure) -> list[Proposer]:
        strengths = self._mean("strengths")
        if self._model.has_corrections:
            affinities, weights = sp.diags_array(np.exp(strengths[0])), np.exp(self._mean("corrections"))
        else:
            is_full = self._model.likelihood == "full"
            affinities = expit(strengths) if is_full else sp.diags_array(expit(strengths[0]))
            weights = np.ones(len(self.nodes_))
        by_blocks = from_blocks(self.memberships_, affinities, weights, structure.graph.sides)
        return [*super()._link_proposers(structure), *by_blocks]

    def _members(self) -> np.ndarray:
        """A node's main community, and any that is half as strong and accounts for half a link."""
        degrees = np.bincount(self.graph_.plain().links.ravel(), minlength=len(self.labels_))
        least = np.maximum(self.memberships_.max(axis=1), 1 / np.maximum(degrees, 1e-9)) / 2
        members = self.memberships_ >= least[:, None]
        members[np.arange(len(members)), self.labels_] = True
        return members

    def _check_memory(self, graph: Graph, n_groups: int) -> None:
        rows = graph.n_nodes * (n_groups + 32.0)
        n_kept = int(self.n_chains) * _n_windows(graph.n_nodes, n_groups)
        n_arrays = METHODS[self.sampler].n_arrays + 2 * (self.checkpoint is not None)
        n_bytes = 4 * rows * (n_arrays + 4 * n_kept) + 80 * graph.n_edges
        n_bytes += (24.0 + 16 * n_kept * (self._likelihood == "full")) * n_groups**2
        self._require_memory(n_bytes, "lower n_groups or n_chains")

    def _mean(self, field: str) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return np.array([getattr(window, field) for window in self._windows], np.float64).mean(axis=0)


def _n_windows(n_nodes: int, n_groups: int) -> int:
    return min(max(_WINDOW_CELLS // (n_nodes * n_groups), 1), _MAX_WINDOWS)


def trace_frame(model: Blockmodel, chains: list[Chain]) -> pd.DataFrame:
    columns = [name for name in TRACE_COLUMNS if model.has_corrections or not name.startswith("correction")]
    frames = []
    for number, chain in enumerate(chains):
        sweeps = np.arange(len(chain.trace))
        place = {"chain": number, "sweep": sweeps, "burn_in": sweeps < chain.n_burn_in}
        frames.append(
            pd.DataFrame(place | dict(zip(columns, chain.trace.T.astype(np.float64), strict=False)))
        )
    return pd.concat(frames, ignore_index=True)


class MMDCB(MixedMembership):
    """The mixed-membership degree-corrected blockmodel (Pal and Coates 2019).

    For each pair, nodes a and b draw a community from their memberships. They link with probability
    σ(q_k + r_a + r_b) if both drew k, and σ(r_a + r_b) otherwise.

    Parameters
    ----------
    n_groups : the number of communities; by default, the one that describes the graph most briefly.
    sampler : "cir", "sgrld" or "sgld" (stochastic gradients); "mala" or "rld" (exact, for small graphs).
    n_sweeps : for each chain, the first quarter being burn-in. By default burn-in lasts until the likelihood
        stops rising.
    n_chains : chains to run, each from its own start, and average.
    batch_size : about how many nodes a step moves; by default, all.
    checkpoint : a file that the fit is written to at intervals, and that the same call resumes from.

    Attributes
    ----------
    strengths_, degree_corrections_ : q for each community, and r for each node.
    expected_links_ : the sum of `predict_links` over all pairs; near the number of links if calibrated.
    trace_ : a table of label-free quantities for each chain and sweep.

    Examples
    --------
    >>> from fastrel.datasets import mixed_membership
    >>> graph, _ = mixed_membership(600, 4)
    >>> MMDCB().fit(graph).n_groups_
    4
    """

    _likelihood = "degree-corrected"

    @property
    def strengths_(self) -> np.ndarray:
        return self._mean("strengths")[0]

    @property
    def degree_corrections_(self) -> np.ndarray:
        return self._mean("corrections")


class MMSB(MixedMembership):
    """The mixed-membership stochastic blockmodel (Airoldi, Blei, Fienberg and Xing 2008).

    For each pair, the two nodes draw communities k and l from their memberships, and link with probability
    B_kl. If `assortative`, B is a small constant off its diagonal, and `sampler` may also be "svi".
    The other options and results are those of `MMDCB`, with `block_matrix_` in place of q and r.

    Examples
    --------
    >>> from fastrel.datasets import mixed_membership
    >>> graph, _ = mixed_membership(600, 4)
    >>> MMSB(4).fit(graph).block_matrix_.shape
    (4, 4)
    """

    def __init__(
        self,
        n_groups: int | None = None,
        *,
        assortative: bool = True,
        sampler: str = "cir",
        n_sweeps: int | None = None,
        n_chains: int = 1,
        batch_size: int | None = None,
        checkpoint: str | os.PathLike | None = None,
        random_state: int | None = 0,
        device: str = "auto",
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        super().__init__(
            n_groups,
            sampler=sampler,
            n_sweeps=n_sweeps,
            n_chains=n_chains,
            batch_size=batch_size,
            checkpoint=checkpoint,
            random_state=random_state,
            device=device,
            n_threads=n_threads,
            progress=progress,
        )
        self.assortative = assortative

    @property
    def _likelihood(self) -> str:
        return "assortative" if self.assortative else "full"

    @property
    def block_matrix_(self) -> np.ndarray:
        links = expit(self._mean("strengths"))
        if self._model.likelihood == "full":
            return links
        return np.where(np.eye(self.n_groups_, dtype=bool), links, self._model.background)

    def _check_options(self) -> None:
        check_choice("assortative", self.assortative, (True, False))
        super()._check_options()
