"""The ranks of a torch process group. All their messages, errors included, go through one all-to-all."""

import pickle
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist

from fastrel._memory import require_memory
from fastrel._ranks import Ranks, Value

_INLINE_BYTES = 496
_HEADER = np.dtype([("size", "<i8"), ("longest", "<i8"), ("text", f"V{_INLINE_BYTES}")])


class LostRankError(RuntimeError):
    """A collective failed, so the other ranks cannot be told anything more."""


class _Failure(NamedTuple):
    """An error in transit. Its classes go by name, since one rank may not have another's."""

    kinds: list[tuple[str, str]]  # the module and the name of its class and of each base
    message: str

    @classmethod
    def of(cls, error: BaseException) -> "_Failure":
        return cls([(kind.__module__, kind.__qualname__) for kind in type(error).__mro__], str(error))

    def error(self, rank: int) -> BaseException:
        """Of the first of its classes that is loaded here and can be made from a message."""
        prefix = f"on rank {rank}: "
        for module, name in self.kinds:
            with suppress(LookupError, AttributeError, TypeError):
                return attrgetter(name)(sys.modules[module])(prefix + self.message)
            prefix = f"on rank {rank}: {self.kinds[0][1]}: "
        raise AssertionError("every error is a BaseException")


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
                raise value.error(rank)
        return received

    @contextmanager
    def together(self) -> Iterator[None]:
        """An error in the block is raised on every rank. It takes the place of this rank's next message."""
        self._all_know = False
        try:
            yield
            self.gather(None)
        except LostRankError:
            raise
        except BaseException as error:
            if not self._all_know:
                with suppress(LostRankError):
                    self._swap([_Failure.of(error)] * self.size)
                self._all_know = True
            raise

    def require_memory(self, n_bytes: float, job: str, advice: str) -> None:
        host = socket.gethostname()
        needs = [need for other, need in self.gather((host, n_bytes)) if other == host]
        job = f"{job}, on one of the {len(needs)} rank(s) of {host},"
        require_memory(n_bytes, job, advice, beside=sum(needs) - n_bytes)
        self.gather(None)  # No rank allocates until all have checked.

    def _swap(self, values: list[Any]) -> list[Any]:
        """A header goes first, with the message's size and the sender's longest. Short messages fit in it."""
        messages = [b"" if rank == self.rank else pickle.dumps(x, 5) for rank, x in enumerate(values)]
        sizes = [len(message) for message in messages]
        headers, each = np.zeros(self.size, _HEADER), [_HEADER.itemsize] * self.size
        headers["size"], headers["longest"] = sizes, max(sizes)
        headers["text"] = [message[:_INLINE_BYTES] for message in messages]
        headers = self._all_to_all(headers.view(np.uint8), each, each).view(_HEADER)
        self.bytes_sent += _HEADER.itemsize * (self.size - 1)
        texts = [text.tobytes() for text in headers["text"]]
        if headers["longest"].max() > _INLINE_BYTES:
            outgoing = np.concatenate([np.frombuffer(message, np.uint8) for message in messages])
            del messages
            incoming = self._all_to_all(outgoing, sizes, headers["size"].tolist())
            del outgoing
            texts = [text.data for text in np.split(incoming, headers["size"].cumsum()[:-1])]
            self.bytes_sent += sum(sizes)
        return [values[rank] if rank == self.rank else pickle.loads(text) for rank, text in enumerate(texts)]

    def _all_to_all(self, values: np.ndarray, sent: list[int], received: list[int]) -> np.ndarray:
        source = torch.from_numpy(values).to(self._device)
        target = source.new_empty(sum(received))
        try:
            dist.all_to_all_single(target, source, received, sent, self.group)
        except RuntimeError as error:
            raise LostRankError(
                f"rank {self.rank} lost touch with another rank, which has died or is past the group's "
                "timeout; with a checkpoint, the same command resumes the fit"
            ) from error
        return target.cpu().numpy()
