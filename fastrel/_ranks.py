"""The processes that share a fit. Here there is only one; `fastrel.distributed` has the class for several."""

from functools import reduce
from operator import add
from typing import Any, TypeVar

from fastrel._memory import require_memory

Value = TypeVar("Value")


class Ranks:
    """Every rank must make the same calls on this, in the same order."""

    rank, size = 0, 1
    group: Any = None  # torch's process group

    def gather(self, value: Value) -> list[Value]:
        """Each rank's value, on every rank."""
        return [value]

    def sum(self, value: Any) -> Any:
        """Only an exact sum, such as one of integers, is the same for any number of ranks."""
        return reduce(add, self.gather(value))

    def require_memory(self, n_bytes: float, job: str, advice: str) -> None:
        """Refuse a job for which each rank needs its `n_bytes` of main memory. Those of a host share it."""
        require_memory(n_bytes, job, advice)

    def agree(self, facts: dict[str, Any]) -> None:
        """Refuse ranks that were given different things."""
        first, *others = self.gather(facts)
        for rank, other in enumerate(others, 1):
            if found := difference(first, other):
                name, ours, theirs = found
                raise ValueError(
                    f"the ranks differ in {name}: rank 0 has {ours}, and rank {rank} has {theirs}"
                )


def difference(first: dict[str, Any], second: dict[str, Any]) -> tuple[str, Any, Any] | None:
    """The first name under which the two differ, and their values."""
    names = (name for name in first | second if first.get(name) != second.get(name))
    return next(((name, first.get(name), second.get(name)) for name in names), None)


ALONE = Ranks()
