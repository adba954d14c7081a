"""The ranks of a torch process group, and the one collective that all their messages go through."""

import pickle
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist

from fastrel._memory import require_memory
from fastrel._ranks import Ranks, Value

_CARD_ROOM = 496
_CARD = np.dtype([("size", "<i8"), ("longest", "<i8"), ("text", f"V{_CARD_ROOM}")])


class _Failure(NamedTuple):
    kind: type[Exception]
    message: str


class GroupRanks(Ranks):
    """Messages are pickled, as torch's own object collectives do: the ranks trust each other."""

    def __init__(self, group: dist.ProcessGroup | None) -> None:
        if not dist.is_initialized():
            raise ValueError(
                "there is no process group: start the script with torchrun, "
                "and call torch.distributed.init_process_group first"
            )
        self.group, self.rank, self.size = group, dist.get_rank(group), dist.get_world_size(group)
        if self.rank < 0:
            raise ValueError("this process is not in the group that it was given")
        self.bytes_sent = 0
        self._device = "cpu" if "cpu:" in dist.get_backend_config(group) else "cuda"
        self._all_know = False

    def gather(self, value: Value) -> list[Value]:
        return self.exchange([value] * self.size)

    def collect(self, value: Value) -> list[Value]:
        """Each rank's value on the first rank, and an empty list on the others."""
        values = self.exchange([value] + [None] * (self.size - 1))
        return [] if self.rank else values

    def exchange(self, values: list[Any]) -> list[Any]:
        """Send a value to each rank, and return the one from each."""
        received = self._swap(values)
        for rank, value in enumerate(received):
            if isinstance(value, _Failure):
                self._all_know = True
                raise value.kind(f"on rank {rank}: {value.message}")
        return received

    @contextmanager
    def together(self) -> Iterator[None]:
        """An error in the block is raised on every rank. It takes the place of this rank's next message."""
        self._all_know = False
        try:
            yield
            self.gather(None)
        except RuntimeError:  # torch's kind: a rank is gone, or the others are in a collective of its own
            raise
        except Exception as error:
            if not self._all_know:
                kinds = (ValueError, TypeError, OSError, MemoryError)
                kind = next((kind for kind in kinds if isinstance(error, kind)), RuntimeError)
                with suppress(RuntimeError):
                    self._swap([_Failure(kind, str(error))] * self.size)
            raise

    def require_memory(self, n_bytes: float, job: str, advice: str) -> None:
        host = socket.gethostname()
        needs = [need for other, need in self.gather((host, n_bytes)) if other == host]
        job = f"{job}, on one of the {len(needs)} rank(s) of {host},"
        require_memory(n_bytes, job, advice, beside=sum(needs) - n_bytes)
        self.gather(None)  # None allocates until all have looked.

    def _swap(self, values: list[Any]) -> list[Any]:
        """A card goes first, with the message's size and the sender's longest. Short messages fit on it."""
        messages = [b"" if rank == self.rank else pickle.dumps(x, 5) for rank, x in enumerate(values)]
        sizes = [len(message) for message in messages]
        cards, each = np.zeros(self.size, _CARD), [_CARD.itemsize] * self.size
        cards["size"], cards["longest"] = sizes, max(sizes)
        cards["text"] = [message[:_CARD_ROOM] for message in messages]
        cards = self._all_to_all(cards.view(np.uint8), each, each).view(_CARD)
        self.bytes_sent += _CARD.itemsize * (self.size - 1)
        texts = [text.tobytes() for text in cards["text"]]
        if cards["longest"].max() > _CARD_ROOM:
            outgoing = np.concatenate([np.frombuffer(message, np.uint8) for message in messages])
            del messages
            incoming = self._all_to_all(outgoing, sizes, cards["size"].tolist())
            del outgoing
            texts = [text.data for text in np.split(incoming, cards["size"].cumsum()[:-1])]
            self.bytes_sent += sum(sizes)
        return [values[rank] if rank == self.rank else pickle.loads(text) for rank, text in enumerate(texts)]

    def _all_to_all(self, values: np.ndarray, sent: list[int], received: list[int]) -> np.ndarray:
        source = torch.from_numpy(values).to(self._device)
        target = source.new_empty(sum(received))
        try:
            dist.all_to_all_single(target, source, received, sent, self.group)
        except RuntimeError as error:
            raise RuntimeError(
                f"rank {self.rank} lost touch with another rank, which has died or is past the group's "
                "timeout; with a checkpoint, the same command resumes the fit"
            ) from error
        return target.cpu().numpy()
