"""The node-pair kernel on one rank's nodes and their halo."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastrel._backends import n_threads
from fastrel.distributed.group import GroupRanks
from fastrel.distributed.halo import exchange_halo, unpack
from fastrel.distributed.rows import Rows
from fastrel.ops.pairs import FOLD_PARTS, Blockmodel, Estimator, PairKernel, State

_LIST, _VISIT, _FOLD, _FINISH = range(4)
# A chunk of nodes has so many floats of partners' rows at most: for each CPU thread, and on a GPU.
_CHUNK_FLOATS, _GPU_CHUNK_FLOATS = 1 << 21, 1 << 27


class ShardKernel(PairKernel):
    """Takes the steps of a `PairKernel` of the whole graph, and holds the state of this rank's `rows`.

    Those are whole parts, and a part's sums, a fold's and their total are each taken in the same order
    wherever they are taken. So no bit depends on the number of ranks.
    """

    def __init__(
        self, rows: Rows, model: Blockmodel, state: State, key: int, device: str, ranks: GroupRanks
    ) -> None:
        estimator = Estimator()
        super().__init__(rows.own, model, estimator, state, key, device)
        self._ranks, self._cuts, self._held = ranks, rows.cuts, rows.held
        self._sizes |= {"n_links": rows.nnz // 2, "first_node": rows.first}
        degrees = np.concatenate(ranks.gather(self.degrees))
        self._by_degree = self._upload(np.argsort(degrees, kind="stable"), np.int32)

        self._starts = estimator.partner_starts(self.degrees, self._sizes["n_nodes"])
        self._lists = {
            "partner_starts": self._upload(self._starts, np.int64),
            "partners": self._upload(np.zeros(self._starts[-1], np.int32), np.int32),
        }
        self._chunks = self._plan_chunks()
        n_held, n_halo_rows = (
            len(self.degrees),
            max((self._starts[b] - self._starts[a] for a, b in self._chunks), default=0),
        )
        self._with_halo = {}
        for name in ("memberships", "corrections"):
            longer = self._with_halo[name] = self._zeros(n_held + n_halo_rows, *self._arrays[name].shape[1:])
            longer[:n_held], self._arrays[name] = self._arrays[name], longer[:n_held]
        # On the CPU these are views, and nothing is copied.
        self._halo_rows = [self._on_host(array[n_held:]) for array in self._with_halo.values()]

    def _plan_chunks(self) -> list[tuple[int, int]]:
        """Runs of whole parts, whose halo rows are unpacked at the same time."""
        n_held, n_floats = (
            len(self.degrees),
            _CHUNK_FLOATS * n_threads() if self._xp is np else _GPU_CHUNK_FLOATS,
        )
        firsts = np.arange(0, n_held, 1 << self._sizes["part_bits"])
        _, news = np.unique(self._starts[firsts] * self._sizes["node_width"] // n_floats, return_index=True)
        return list(pairwise([*firsts[news].tolist(), n_held]))

    def _run(self, kernel: str, **arguments: Any) -> None:
        own = self._on_host(self._leading()).astype(np.min_scalar_type(self.model.n_groups))
        strata = self._strata(self._upload(np.concatenate(self._ranks.gather(own)), np.int32), self._held)
        call = self._sizes | self._arrays | self._with_halo | self._lists | strata | arguments
        call |= {"first_part": 0, "last_row": len(self.degrees), "first_step": 0, "n_steps": 0}
        self._stage(_VISIT, call)
        self._finish(call)
        for index in range(arguments["n_steps"]):
            call |= {name: arguments[name][index:] for name in ("step_sizes", "trace")}
            call |= {"first_step": (self.n_steps_taken + index) % 2**32, "n_steps": 1}
            self._visit(call)
            self._finish(call)
            for name in self._with_halo:
                self._arrays[name][...] = self._arrays[f"next_{name}"]

    def _visit(self, call: dict[str, Any]) -> None:
        self._stage(_LIST, call)
        partners, n_held = self._on_host(call["partners"]), len(self.degrees)
        memberships, corrections = (self._on_host(self._arrays[name]) for name in self._with_halo)
        halo = exchange_halo(partners, memberships, corrections, self._cuts, self._ranks)
        for first, last in self._chunks:
            run = slice(self._starts[first], self._starts[last])
            n_unpacked = unpack(halo, partners[run], self._held.start, self._held.stop, *self._halo_rows)
            if self._xp is not np:
                call["partners"][run] = self._upload(partners[run], np.int32)
                for array, rows in zip(self._with_halo.values(), self._halo_rows, strict=True):
                    array[n_held : n_held + n_unpacked] = self._upload(rows[:n_unpacked], np.float32)
            self._stage(_VISIT, call, first_part=first >> call["part_bits"], last_row=last)

    def _finish(self, call: dict[str, Any]) -> None:
        """A fold that starts on one rank and ends on others gets their parts one by one."""
        bits, part_sums = call["part_bits"], call["part_sums"]
        n_loose = min(-(self._held.start >> bits) % FOLD_PARTS, len(part_sums))
        folds = call["fold_sums"][: -(-(len(part_sums) - n_loose) // FOLD_PARTS)]
        n_folded = max(len(self.degrees) - (n_loose << bits), 0)
        self._stage(_FOLD, call, part_sums=part_sums[n_loose:], fold_sums=folds, last_row=n_folded)
        gathered: list[np.ndarray] = []
        for loose, own in self._ranks.gather((self._on_host(part_sums[:n_loose]), self._on_host(folds))):
            for part in loose:
                gathered[-1][-1] += part
            gathered += [own] if len(own) else []
        call["fold_sums"][...] = self._upload(np.concatenate(gathered), np.float32)
        self._stage(_FINISH, call, last_row=call["n_nodes"])

    def _stage(self, stage: int, call: dict[str, Any], **changes: Any) -> None:
        if (call := call | changes)["last_row"]:
            self._backend.run("pairs_stage", stage=stage, **call)

    def _on_host(self, values: Any) -> np.ndarray:
        return values if self._xp is np else values.cpu().numpy()
