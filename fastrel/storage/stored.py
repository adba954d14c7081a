"""The kinds of value that a model file holds. Each says how it is written, and checks what it reads.

A class declares its attributes' kinds. Types come from that declaration and never from the file.
Shapes are written as "N K" or "F+1": a letter has one size throughout a model, "*" is any size, and "..." any
further axes. Compiled loops trust what is loaded, so declare every shape and range that they rely on.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, get_type_hints

import numpy as np
import pandas as pd
import scipy.sparse as sp

from fastrel.graph import Graph
from fastrel.storage.model_file import Tensors


@dataclass
class Store:
    """A file's arrays, its graph, and the sizes that the letters have taken so far."""

    tensors: Tensors
    graph: Graph | None = None
    sizes: dict[str, int] = field(default_factory=dict)

    def match(self, shape: tuple[int, ...], pattern: str, where: str) -> None:
        terms = pattern.split()
        if terms[-1:] == ["..."]:
            terms[-1:] = "*" * (len(shape) - len(terms) + 1)
        require(len(shape) == len(terms), where, f"has the shape {shape}, not ({', '.join(terms)})")
        for size, term in zip(shape, terms, strict=True):
            letter, _, extra = term.partition("+")
            if letter != "*":
                rest = size - int(extra or 0)
                wanted = int(letter) if letter.isdecimal() else self.sizes.setdefault(letter, rest)
                require(rest == wanted >= 0, where, f"has the shape {shape}, which does not fit {term}")


def require(holds: Any, where: str, otherwise: str) -> None:
    if not holds:
        raise ValueError(f"{where} {otherwise}")


class Kind:
    def dump(self, value: Any, where: str, store: Store) -> Any:
        """The value as JSON. Its arrays go into the store, under names that start with `where`."""
        raise NotImplementedError

    def load(self, entry: Any, where: str, store: Store) -> Any:
        raise NotImplementedError


Fields = Mapping[str, Any]


def fields(**kinds: Any) -> Fields:
    """A class's `_stored`: a kind for each attribute. A plain type, such as `str | None`, is a kind too."""
    return kinds


def dump_fields(kinds: Fields, owner: Any, where: str, store: Store) -> dict[str, Any]:
    """Each under its attribute's name, without the underscores at its ends."""
    return {
        name.strip("_"): _as_kind(kind).dump(getattr(owner, name), f"{where}.{name.strip('_')}", store)
        for name, kind in kinds.items()
        if not isinstance(kind, IfSet) or hasattr(owner, name)
    }


def load_fields(kinds: Fields, entry: Any, where: str, store: Store) -> dict[str, Any]:
    values = {}
    for name, kind in kinds.items():
        key = name.strip("_")
        require(key in entry or isinstance(kind, IfSet), where, f"lacks {key}")
        if key in entry:
            values[name] = _as_kind(kind).load(entry[key], f"{where}.{key}", store)
    require(len(entry) == len(values), where, "has a field that this release does not know")
    return values


def _as_kind(kind: Any) -> Kind:
    return kind if isinstance(kind, Kind) else Scalar(kind)


@dataclass
class Scalar(Kind):
    types: Any

    def dump(self, value: Any, where: str, store: Store) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        return self.types(value) if self.types in (float, bool) else value

    def load(self, entry: Any, where: str, store: Store) -> Any:
        require(isinstance(entry, self.types), where, f"is {type(entry).__name__}, not {self.types}")
        require(not isinstance(entry, float) or isfinite(entry), where, "is not finite")
        return entry


class Count(Scalar):
    """A number from 1 to N, which a letter then stands for."""

    def __init__(self, letter: str) -> None:
        self.types, self.letter = int, letter

    def load(self, entry: Any, where: str, store: Store) -> int:
        require(1 <= super().load(entry, where, store) <= store.sizes["N"], where, "is not from 1 to N")
        store.match((entry,), self.letter, where)
        return entry


@dataclass
class Array(Kind):
    """A dense array. `kinds` are NumPy's letters for the types that it may have."""

    shape: str
    kinds: str = "biuf"

    def dump(self, value: Any, where: str, store: Store) -> Any:
        store.tensors[where] = np.ascontiguousarray(value)
        # Sums round by the order in memory.
        return {"tensor": where} | ({"column_major": True} if np.isfortran(value) else {})

    def load(self, entry: Any, where: str, store: Store) -> Any:
        array = store.tensors[entry["tensor"]]
        known = array.dtype.kind in self.kinds and array.dtype not in (np.float16, np.uint64)
        require(known, where, f"holds {array.dtype} values")
        store.match(array.shape, self.shape, where)
        return np.require(array, requirements=["A", "W", "F" if entry.get("column_major") else "C"])


class Floats(Array):
    def __init__(self, shape: str) -> None:
        super().__init__(shape, "f")

    def load(self, entry: Any, where: str, store: Store) -> Any:
        array = super().load(entry, where, store)
        require(np.isfinite(array).all(), where, "is not finite")
        return array


class Indices(Array):
    """Integers from 0 to just under the size of the letter `below`."""

    def __init__(self, shape: str, below: str) -> None:
        super().__init__(shape, "iu")
        self.below = below

    def load(self, entry: Any, where: str, store: Store) -> Any:
        array = super().load(entry, where, store)
        inside = array.size == 0 or 0 <= array.min() <= array.max() < store.sizes[self.below]
        require(inside, where, f"is not from 0 to {self.below} − 1")
        return array


@dataclass
class Matrix(Kind):
    """Floats in rows and columns: CSR, or dense unless `sparse_only`."""

    shape: str
    sparse_only: bool = False
    _PARTS = (("data", Floats("*")), ("indices", Array("*", "i")), ("indptr", Array("*", "i")))

    def dump(self, value: Any, where: str, store: Store) -> Any:
        if not sp.issparse(value):
            return Floats(self.shape).dump(value, where, store)
        parts = dump_fields(dict(self._PARTS), value.tocsr(), where, store)
        return {"shape": list(map(int, value.shape)), "csr": parts}

    def load(self, entry: Any, where: str, store: Store) -> Any:
        if "csr" not in entry and not self.sparse_only:
            return Floats(self.shape).load(entry, where, store)
        data, indices, starts = load_fields(dict(self._PARTS), entry["csr"], where, store).values()
        n_rows, n_columns = entry["shape"]
        store.match((n_rows, n_columns), self.shape, where)
        # SciPy's loops trust these, and its own check passes over a matrix that claims to be empty.
        rising = len(starts) == n_rows + 1 and starts[0] == 0 and (starts[1:] >= starts[:-1]).all()
        inside = len(indices) == 0 or 0 <= indices.min() <= indices.max() < n_columns
        require(rising and inside and starts[-1] == len(data) == len(indices), where, "is not a valid matrix")
        return sp.csr_array((data, indices, starts), (n_rows, n_columns))


class Table(Kind):
    """A pandas table of numbers, without its index."""

    def dump(self, value: Any, where: str, store: Store) -> Any:
        return {name: Array("*").dump(value[name].to_numpy(), f"{where}.{name}", store) for name in value}

    def load(self, entry: Any, where: str, store: Store) -> pd.DataFrame:
        return pd.DataFrame({name: Array("*").load(entry[name], f"{where}.{name}", store) for name in entry})


@dataclass
class Ids(Kind):
    """Node ids or names: int64, or else the UTF-8 bytes of a JSON list in which lists stand for tuples."""

    shape: str

    def dump(self, value: Any, where: str, store: Store) -> Any:
        if isinstance(value, np.ndarray) and value.dtype != object:
            return Array(self.shape).dump(value, where, store)
        text = json.dumps(list(value), ensure_ascii=False, separators=(",", ":"), default=_plain_id)
        encoded = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
        return {"json": Array("*").dump(encoded, where, store)}

    def load(self, entry: Any, where: str, store: Store) -> np.ndarray:
        if "json" not in entry:
            return Array(self.shape, "i").load(entry, where, store).astype(np.int64, copy=False)
        values = json.loads(Array("*", "u").load(entry["json"], where, store).tobytes())
        store.match((len(values),), self.shape, where)
        return np.fromiter(map(_as_id, values), object, len(values))


def _plain_id(value: Any) -> Any:
    if isinstance(value, np.integer | np.floating | np.bool_) and not isinstance(value, np.timedelta64):
        return value.item()
    raise TypeError(f"the node id {value!r} cannot be saved: ids must be numbers, strings or tuples of them")


def _as_id(value: Any) -> Any:
    return tuple(map(_as_id, value)) if isinstance(value, list) else value


class NodeLists(Kind):
    """A list of arrays of the graph's ids, as their positions end to end."""

    def dump(self, value: Any, where: str, store: Store) -> Any:
        assert store.graph is not None
        parts = {"positions": store.graph.positions(np.concatenate(value))}
        parts["stops"] = np.cumsum([len(ids) for ids in value])
        return {name: Array("*").dump(part, f"{where}.{name}", store) for name, part in parts.items()}

    def load(self, entry: Any, where: str, store: Store) -> list[np.ndarray]:
        assert store.graph is not None
        parts = load_fields({"positions": Indices("*", "N"), "stops": Array("K", "i")}, entry, where, store)
        return np.split(store.graph.nodes[parts["positions"]], parts["stops"][:-1])


@dataclass
class Several(Kind):
    """A list of one or more."""

    kind: Kind

    def dump(self, value: Any, where: str, store: Store) -> Any:
        return [self.kind.dump(item, f"{where}.{number}", store) for number, item in enumerate(value)]

    def load(self, entry: Any, where: str, store: Store) -> list:
        require(isinstance(entry, list) and entry, where, "is not a list of one or more")
        return [self.kind.load(item, f"{where}.{number}", store) for number, item in enumerate(entry)]


@dataclass
class OrNone(Kind):
    kind: Any

    def dump(self, value: Any, where: str, store: Store) -> Any:
        return None if value is None else _as_kind(self.kind).dump(value, where, store)

    def load(self, entry: Any, where: str, store: Store) -> Any:
        return None if entry is None else _as_kind(self.kind).load(entry, where, store)


class IfSet(OrNone):
    """An attribute that only some fits have."""


class Record(Kind):
    """A NamedTuple or a dataclass. Fields that are not listed are scalars, of their annotated types."""

    def __init__(self, record: type, **kinds: Kind) -> None:
        self.record, self.kinds = record, get_type_hints(record) | kinds

    def dump(self, value: Any, where: str, store: Store) -> Any:
        return dump_fields(self.kinds, value, where, store)

    def load(self, entry: Any, where: str, store: Store) -> Any:
        return self.record(**load_fields(self.kinds, entry, where, store))


@dataclass
class Weights(Kind):
    """A torch module, on the CPU. `build` makes a blank one from the shapes of its tensors, by name."""

    build: Callable[[dict[str, tuple[int, ...]]], Any]
    shapes: dict[str, str]  # of those tensors that `build` goes by

    def dump(self, value: Any, where: str, store: Store) -> Any:
        arrays = {name: tensor.cpu().numpy() for name, tensor in value.state_dict().items()}
        return {name: Array("").dump(array, f"{where}.{name}", store) for name, array in arrays.items()}

    def load(self, entry: Any, where: str, store: Store) -> Any:
        import torch

        arrays = load_fields(
            {name: Floats(self.shapes.get(name, "...")) for name in entry}, entry, where, store
        )
        with torch.inference_mode(False):
            module = self.build({name: array.shape for name, array in arrays.items()})
            module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        return module
