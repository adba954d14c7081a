"""The node-pair kernel: minibatch gradients of the mixed-membership models, and steps fused with them."""

from dataclasses import asdict, dataclass
from importlib import import_module
from math import prod
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastrel._backends import Backend, backend_for
from fastrel._memory import free_gpu_bytes, require_memory
from fastrel.ops.pairs_rows import from_slots, leading_groups, to_slots

LIKELIHOODS = ("degree-corrected", "assortative", "full")
STEPPERS = ("cir", "sgrld", "sgld")
TRACE_COLUMNS = ("log_likelihood", "expected_links", "purity", "correction_mean", "correction_spread")
FOLD_PARTS = 64
_SCRATCH_ROWS = 3
_MAX_GPU_GROUPS = 1984  # a warp's rows must fit the 64 KiB of shared memory that every card has
# A GPU finds the gradient in a pass of its own up to this width, and this many partners of a node.
_MAX_LISTED_WIDTH, _MAX_LISTED_PARTNERS = 256, 512


@dataclass(frozen=True)
class Blockmodel:
    """A likelihood and its priors.

    Nodes a and b draw communities k ~ π_a and l ~ π_b, and link with probability

        "degree-corrected"   σ(q_k + r_a + r_b) if k = l, else σ(r_a + r_b)
        "assortative"        σ(q_k) if k = l, else `background`
        "full"               σ(q_kl)

    π ~ Dirichlet(`alpha`). In the first, q is half-normal on the scale `strength_prior`, and
    r ~ Normal(μ, s²) with μ and log s normal on the scales `mean_prior` and `spread_prior`.
    In the others, σ(q) ~ Beta(`strength_prior`, 1).

    With `n_slots`, π is sparse: a node is in at most so many communities at a time.
    """

    likelihood: str
    n_groups: int
    alpha: float
    strength_prior: float
    background: float = 0.0
    mean_prior: float = 10.0
    spread_prior: float = 0.5
    n_slots: int = 0

    def __post_init__(self) -> None:
        if self.n_slots and (self.n_slots % 32 or not 0 < 2 * self.n_slots <= self.n_groups < 2**24):
            raise ValueError("n_slots must be a multiple of 32, and K from twice that to 2^24 - 1")
        if self.n_slots and (self.likelihood == "full" or self.alpha * self.n_groups > 0.25):
            raise ValueError("sparse rows need an assortative likelihood, and a Kα of at most 1/4")

    @property
    def has_corrections(self) -> bool:
        return self.likelihood == "degree-corrected"

    @property
    def n_strength_rows(self) -> int:
        return self.n_groups if self.likelihood == "full" else 1


@dataclass(frozen=True)
class Estimator:
    """Which pairs estimate the gradient; the estimate is unbiased whatever they are.

    A step covers about `batch_size` nodes, or all. Each takes up to `max_links` of its links, and
    `n_non_links` other nodes, half of them from its own community, with one more there for every two links.
    """

    max_links: int = 128
    n_non_links: int = 8
    batch_size: int | None = None

    def partner_starts(self, degrees: np.ndarray, n_nodes: int) -> np.ndarray:
        """Where each node's partners start in one list with room for all, and then where it ends."""
        n_links = np.minimum(degrees.astype(np.int64), self.max_links)
        n_others = np.minimum((self.n_non_links + n_links) // 2 + self.n_non_links // 2, n_nodes)
        return np.r_[0, np.cumsum(n_links + n_others)]


class State(NamedTuple):
    memberships: Any  # N×K  π; CSR if the model has slots, and what a row lacks of 1 is then shared by all K
    corrections: np.ndarray  # N  r; zero unless the model is degree-corrected
    strengths: np.ndarray  # 1×K, or K×K and symmetric in the full model  q
    degree_prior: np.ndarray  # μ, log s


class Gradient(NamedTuple):
    """By log φ_k, where π = φ / Σφ, the log likelihood's gradient is counts_k - π_k (degree + rates_k).

    For sparse rows, a node's counts and rates are in the order of its entries in the state.
    """

    counts: np.ndarray  # N×K  how many of its links each node made in each community
    rates: np.ndarray  # N×K
    corrections: np.ndarray  # these three are the log posterior's gradient
    strengths: np.ndarray
    degree_prior: np.ndarray
    non_link_slopes: np.ndarray  # what the non-links take off the strengths' gradient
    trace: np.ndarray  # TRACE_COLUMNS


class PairKernel:
    """One chain's arrays on one device, and the kernel's two calls on them.

    `adjacency` is symmetric, without self loops, and has sorted indices. `key` selects the random stream.
    The subclass for a shard has only some of its rows.
    """

    def __init__(
        self,
        adjacency: sp.csr_array,
        model: Blockmodel,
        estimator: Estimator,
        state: State,
        key: int,
        device: str = "cpu",
    ) -> None:
        self.model = model
        self.degrees = np.diff(adjacency.indptr)
        self.n_steps_taken = 0
        self._backend = _backend_for(model, device)
        on_gpu = self._backend.device_type == "cuda"
        self._xp: Any = import_module("torch") if on_gpu else np
        self._device = ("cuda" if device == "auto" else device) if on_gpu else "cpu"

        (n_held, n_nodes), n_rows = adjacency.shape, model.n_strength_rows
        width, part_bits = layout(n_nodes, model, estimator, device)
        n_parts, node_width = -(-n_nodes >> part_bits), 2 * model.n_slots or width
        self.n_batches = min(n_parts, max(1, round(n_nodes / (estimator.batch_size or n_nodes))))
        self._sizes = asdict(model) | {
            "likelihood": LIKELIHOODS.index(model.likelihood),
            "n_nodes": n_nodes,
            "n_links": adjacency.nnz // 2,
            "width": width,
            "node_width": node_width,
            "part_bits": part_bits,
            "max_links": estimator.max_links,
            "n_non_links": estimator.n_non_links,
            "n_batches": self.n_batches,
            "key": key,
        }
        shapes = {
            "memberships": (n_held, node_width),
            "corrections": (n_held,),
            "strengths": (n_rows, width),
            "degree_prior": (2,),
            "next_memberships": (n_held, node_width),
            "next_corrections": (n_held,),
            "factors": (n_rows, width),
            "totals": (2, width),
            "part_sums": (-(-n_held >> part_bits), _SCRATCH_ROWS + 2 * n_rows, width),
            "fold_sums": (-(-n_parts // FOLD_PARTS), _SCRATCH_ROWS + 2 * n_rows, width),
        }
        starts = self._room_to_list(estimator)
        if starts is not None:
            shapes |= {
                "listed": (int(starts[-1]), 3),
                "rates": (n_held, width),
                "correction_slopes": (n_held, 2),
            }
        # Beside these: the running sums, on a GPU a copy on its way out, and the indices.
        n_floats = sum(map(prod, shapes.values())) + ((1 + on_gpu) * node_width + 16) * n_held + adjacency.nnz
        advice = "use device='cpu'" if on_gpu else "lower n_groups, or raise batch_size"
        require_memory(4 * n_floats, "a chain", advice, free_gpu_bytes(self._device) if on_gpu else None)
        self._arrays = {name: self._zeros(*shape) for name, shape in shapes.items()}
        self._arrays["offsets"] = self._upload(adjacency.indptr, np.int64)
        self._arrays["neighbours"] = self._upload(adjacency.indices, np.int32)
        if starts is not None:
            self._arrays["partner_starts"] = self._upload(starts, np.int64)
        self._by_degree = self._upload(np.argsort(self.degrees, kind="stable"), np.int64)
        self._sums = {
            "membership_sums": self._zeros(n_held, node_width),
            "activity_sums": self._zeros(n_held),
        }
        self._has_sums = False
        self.load(state)

    def _room_to_list(self, estimator: Estimator) -> np.ndarray | None:
        """`partner_starts`, if the back end is to list the partners before it visits them."""
        model, n_nodes = self.model, self._sizes["n_nodes"]
        if self._backend.family != "cuda" or model.n_slots or model.likelihood == "full":
            return None
        # Decided by the whole graph's sizes, since the two ways round differently and all shards must agree.
        most_partners = min(2 * estimator.max_links + estimator.n_non_links, 2 * n_nodes)
        if self._sizes["width"] > _MAX_LISTED_WIDTH or most_partners > _MAX_LISTED_PARTNERS:
            return None
        return estimator.partner_starts(self.degrees, n_nodes)

    def load(self, state: State) -> None:
        for name, values in state._asdict().items():
            target = self._unpadded(self._arrays[name])
            is_sparse = name == "memberships" and self.model.n_slots
            shape = (len(target), self.model.n_groups) if is_sparse else tuple(target.shape)
            if values.shape != shape:
                raise ValueError(f"{name} must have the shape {shape}, not {values.shape}")
            target[...] = self._upload(
                to_slots(values, self.model.n_slots) if is_sparse else values, np.float32
            )

    def read(self, name: str) -> Any:
        """A copy of one field of the state."""
        if name == "memberships" and self.model.n_slots:
            return from_slots(self._download(self._arrays[name], copy=False), self.model.n_groups)
        return self._download(self._arrays[name])

    def state(self) -> State:
        return State(*map(self.read, State._fields))

    def snapshot(self) -> dict[str, Any]:
        """All that later calls depend on, for `restore`. Its arrays may change with the next call."""
        arrays = {name: self._arrays[name] for name in State._fields} | (self._sums if self._has_sums else {})
        views = {name: self._download(values, copy=False) for name, values in arrays.items()}
        return {"arrays": views, "n_steps_taken": self.n_steps_taken}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Take up a snapshot of a kernel that was built as this one just was."""
        for name, values in snapshot["arrays"].items():
            self._unpadded((self._arrays | self._sums)[name])[...] = self._upload(values, np.float32)
        self.n_steps_taken, self._has_sums = snapshot["n_steps_taken"], "activity_sums" in snapshot["arrays"]

    def steps(self, stepper: str, step_sizes: np.ndarray, *, add_to_sums: bool = False) -> np.ndarray:
        """Take a step for each row of sizes (for π, for the rest), and return the trace of each."""
        sizes = np.ascontiguousarray(step_sizes, dtype=np.float32).reshape(-1, 2)
        trace = self._zeros(len(sizes), len(TRACE_COLUMNS))
        sums = self._sums if add_to_sums else dict.fromkeys(self._sums)
        if self.model.n_slots and stepper != "cir":
            raise ValueError(f"sparse rows take only the stepper 'cir', not {stepper!r}")
        options = {"stepper": STEPPERS.index(stepper), "n_steps": len(sizes), "step_sizes": sizes}
        self._run("pairs_steps", trace=trace, **options, **sums)
        self.n_steps_taken += len(sizes)
        self._has_sums |= add_to_sums
        return self._download(trace.reshape(-1)).reshape(trace.shape)

    def take_sums(self) -> tuple[Any, np.ndarray]:
        """The sums of π and of e^r over the steps that added to them, which then start again from zero.

        Sparse sums have a last column more, for the rest: the shares that accounted for no link.
        """
        memberships, activities = (self._download(sums, copy=False) for sums in self._sums.values())
        # On the CPU the caller keeps the arrays themselves. Fresh zeros take no memory until they are used.
        self._sums = {name: self._zeros(*sums.shape) for name, sums in self._sums.items()}
        self._has_sums = False
        if self.model.n_slots:
            memberships = from_slots(memberships, self.model.n_groups + 1)
        return memberships, activities

    def gradient(self) -> Gradient:
        """A fresh estimate at the present state. The rows of nodes outside the batch are zero."""
        counts, rates = self._arrays["next_memberships"], self._zeros(*self._arrays["memberships"].shape)
        corrections, prior = self._arrays["next_corrections"], self._zeros(2)
        counts[...] = corrections[...] = 0
        strengths, trace = self._zeros(2, *self._arrays["strengths"].shape), self._zeros(len(TRACE_COLUMNS))
        self._run(
            "pairs_gradient", rates=rates, strength_gradient=strengths, prior_gradient=prior, trace=trace
        )
        self.n_steps_taken += 1
        parts = counts, rates, corrections, strengths[0], prior, strengths[1], trace
        return Gradient(*map(self._download, parts))

    def _run(self, kernel: str, **arguments: Any) -> None:
        first_step = self.n_steps_taken % 2**32
        strata = self._strata(self._leading())
        self._backend.run(kernel, **self._sizes, **self._arrays | arguments, **strata, first_step=first_step)

    def _leading(self) -> Any:
        rows = self._arrays["memberships"]
        return leading_groups(rows, self._xp) if self.model.n_slots else rows.argmax(1)

    def _strata(self, labels: Any, held: slice = slice(None)) -> dict[str, Any]:
        """The nodes by leading community and then degree, so that an evenly spaced sample spans both."""
        xp = self._xp
        small = xp.asarray(
            labels, dtype=xp.int16 if self.model.n_groups < 2**15 else xp.int32
        )  # sorts by radix
        pool = self._by_degree[xp.argsort(small[self._by_degree], stable=True)]
        bounds = xp.searchsorted(labels[pool], xp.arange(self.model.n_groups + 1, device=self._device))
        strata = xp.asarray(xp.stack([bounds[:-1], bounds[1:]], 1), dtype=xp.int32)[labels[held]]
        return {"pool": xp.asarray(pool, dtype=xp.int32), "strata": strata}

    def _zeros(self, *shape: int) -> Any:
        if self._xp is not np:
            return self._xp.zeros(shape, dtype=self._xp.float32, device=self._device)
        # Rows that start on a cache line take a fifth fewer lines to fetch.
        size = prod(shape)
        memory = np.zeros(size + 16, dtype=np.float32)
        return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)

    def _upload(self, values: np.ndarray, dtype: type) -> Any:
        return self._xp.asarray(np.require(values, dtype, ["C", "W"]), device=self._device)

    def _download(self, values: Any, *, copy: bool = True) -> np.ndarray:
        values = self._unpadded(values)
        if self._xp is not np:
            return values.contiguous().cpu().numpy()
        return values.copy() if copy else values

    def _unpadded(self, values: Any) -> Any:
        return values[:, : self.model.n_groups] if values.ndim == 2 else values


def _backend_for(model: Blockmodel, device: str) -> Backend:
    if model.n_slots or model.n_groups <= _MAX_GPU_GROUPS or backend_for(device).device_type != "cuda":
        return backend_for(device)
    if device != "auto":
        raise ValueError(
            f"a GPU takes dense rows of at most {_MAX_GPU_GROUPS:,} communities; use device='cpu'"
        )
    return backend_for("cpu")


def layout(n_nodes: int, model: Blockmodel, estimator: Estimator, device: str) -> tuple[int, int]:
    """The padded width of a row, and the log2 of the nodes in a part."""
    family = _backend_for(model, device).family
    lanes = 32 if family == "cuda" else 16
    # A GPU wants thousands of parts. A part's sums, K rows in the full model, should not outweigh its nodes.
    part_size = max(n_nodes // 8192, 2) if family == "cuda" else 64
    part_size = max(min(part_size, estimator.batch_size or part_size), 2 * model.n_strength_rows - 1)
    if model.n_slots:
        part_size = max(part_size, model.n_groups // (16 if family == "cuda" else 4))
    return -(-model.n_groups // lanes) * lanes, part_size.bit_length() - 1
