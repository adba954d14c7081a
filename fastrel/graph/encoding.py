"""A table of mixed columns as numbers: mean imputation, effect coding and latent semantic analysis.

A gap gets its column's mean, which is where the models' scaling puts a node that it knows nothing about.
Yes and no are coded +1 and −1, and text as dense components, because a mostly zero matrix would be scaled as
counts of words, among which a measurement is lost and an empty cell stands out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from fastrel._memory import SMALL, require_memory
from fastrel.graph.ids import case_twins

_PHRASE_WORDS = 2.5  # cells with more words than this, on average, are phrases and not names
_MOST_PHRASE_CATEGORIES = 50
# One column's categories may take this many cells, within these bounds on their number.
_CATEGORY_CELLS, _FEWEST_CATEGORIES, _MOST_CATEGORIES = 32_000_000, 16, 512
_TEXT_COMPONENTS, _TEXTS_TO_FIT, _MOST_WORDS = 32, 20_000, 20_000
_BLOCK = 1 << 12


class Encoder(NamedTuple):
    """`transform` gives a row of numbers for each distinct value of a column, and each cell's row."""

    summary: str
    names: list[str]
    transform: Callable[[pd.Series], tuple[np.ndarray, np.ndarray]]


def column_kind(column: pd.Series) -> str:
    """One of "flag", "number", "date", "category", "text", "name" (values that seldom repeat) or "empty"."""
    known = column.dropna()
    if known.empty:
        return "empty"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if column.dtype.kind in "biuf":
        return "flag" if ((known == 0) | (known == 1)).all() else "number"
    if column.dtype.kind == "M":
        return "date"
    counts = known.value_counts(sort=False)
    repeats = 2 * counts[counts > 1].sum() >= len(known)
    if not repeats or len(counts) > _MOST_PHRASE_CATEGORIES:
        texts = pa.array(counts.index)
        lengths = pc.count_substring_regex(texts[:: len(texts) // 2000 + 1], r"[^\s,;|]+")
        if pc.mean(lengths).as_py() > _PHRASE_WORDS:
            return "text"
    return "category" if repeats else "name"


def as_numbers(column: pd.Series) -> np.ndarray:
    """float64, with NaN for a gap. A date is its year, with a fraction."""
    if column.dtype.kind == "M":
        return 1970 + (column.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(31_556_952, "s")
    return column.to_numpy(np.float64, na_value=np.nan)


def fit_encoders(table: pd.DataFrame) -> dict[str, Encoder]:
    """An encoder for each column that can tell nodes apart."""
    fits = {"flag": _flags, "number": _numbers, "date": _numbers, "category": _categories, "text": _text}
    kinds = {name: column_kind(table[name]) for name in table}
    encoders = {name: fits[kind](table[name]) for name, kind in kinds.items() if kind in fits}
    return {name: encoder for name, encoder in encoders.items() if encoder is not None}


def encode(table: pd.DataFrame, encoders: dict[str, Encoder]) -> tuple[np.ndarray, tuple[str, ...]]:
    """The float32 matrix, and the names of its columns."""
    names = tuple(name for encoder in encoders.values() for name in encoder.names)
    if (n_bytes := 11 * len(table) * len(names)) > SMALL:
        require_memory(n_bytes, f"a table of {len(table):,} × {len(names):,} features", "use fewer columns")
    parts = [encoder.transform(table[name]) for name, encoder in encoders.items()]
    matrix = np.empty((len(table), len(names)), np.float32)
    for start in range(0, len(table), _BLOCK):
        rows = slice(start, start + _BLOCK)
        np.concatenate(
            [values.take(codes[rows], axis=0) for values, codes in parts], axis=1, out=matrix[rows]
        )
    return matrix, names


def summarize(table: pd.DataFrame, encoders: dict[str, Encoder]) -> str:
    """How each column was taken."""
    groups: dict[str, list[str]] = {}
    for name, n_gaps in table.isna().sum().items():
        gaps = f" ({n_gaps:,} gap{'s' * (n_gaps > 1)})" if n_gaps else ""
        unused = "left out, since no values are shared (attributes keeps them)"
        groups.setdefault(encoders[name].summary if name in encoders else unused, []).append(
            f"{name!r}{gaps}"
        )
    listed = (
        ", ".join(names[:20]) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "") + f" {summary}"
        for summary, names in groups.items()
    )
    return f"features: {'; '.join(listed)}"


def _numbers(column: pd.Series) -> Encoder:
    from sklearn.impute import SimpleImputer

    imputer = SimpleImputer(strategy="mean").fit(as_numbers(column)[:, None])

    def transform(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        values = imputer.transform(as_numbers(column)[:, None])
        return values.astype(np.float32), np.arange(len(column), dtype=np.int32)

    return Encoder("as dates" if column.dtype.kind == "M" else "as numbers", [str(column.name)], transform)


def _flags(column: pd.Series) -> Encoder:
    numbers = _numbers(column)

    def transform(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        values, codes = numbers.transform(column)
        return 2 * values - 1, codes

    return Encoder("as yes or no", numbers.names, transform)


def _categories(column: pd.Series) -> Encoder | None:
    """A category that is too rare for a column of its own, or was never seen, counts as a gap."""
    from sklearn.preprocessing import OneHotEncoder

    counts = column.value_counts(sort=False)
    counts = counts[counts > 0].rename(index=str).groupby(level=0, observed=True).sum()
    counts = counts.set_axis(counts.index.astype(object)).sort_index()
    most = int(np.clip(_CATEGORY_CELLS // len(column), _FEWEST_CATEGORIES, _MOST_CATEGORIES))
    kept = counts if len(counts) <= _FEWEST_CATEGORIES else counts[counts > 1].nlargest(most).sort_index()
    if kept.empty:
        return None
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    one_hot.fit(kept.index.to_numpy(object)[:, None])
    values = 2 * np.vstack([one_hot.transform(one_hot.categories_[0][:, None]), kept / kept.sum()]) - 1

    def transform(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        codes, found = pd.factorize(column)
        rows = np.append(kept.index.get_indexer(found.astype(object).map(str)), -1)
        return values.astype(np.float32), rows.astype(np.int16)[codes]

    summary = f"as {len(kept):,} categor{'y' if len(kept) == 1 else 'ies'}"
    summary += f", the commonest of {len(counts):,}" * (len(kept) < len(counts))
    summary += f", among them both {twins}" if (twins := case_twins(kept.index)) else ""
    return Encoder(summary, [f"{column.name}={value}" for value in kept.index], transform)


def word_counts(
    texts: pd.Series | pd.Index, words: np.ndarray | None = None
) -> tuple[sp.csr_array, np.ndarray]:
    """How often each text has each word, and the words. Only distinct runs between spaces reach Python."""
    from sklearn.feature_extraction.text import CountVectorizer

    runs = pc.utf8_split_whitespace(pa.chunked_array([pa.array(texts, pa.large_string())]).combine_chunks())
    coded = runs.flatten().dictionary_encode()
    parts = np.ones(len(coded), np.float32), coded.indices.to_numpy(), runs.offsets.to_numpy()
    vectorizer = CountVectorizer(vocabulary=words, token_pattern=r"\w+", dtype=np.float32)
    # The last run keeps the vocabulary from being empty, which scikit-learn refuses.
    in_runs = sp.csr_array(vectorizer.fit_transform([*coded.dictionary.to_pylist(), "a"]))[:-1]
    counts = sp.csr_array(parts, (len(texts), len(coded.dictionary))) @ in_runs
    return counts, vectorizer.get_feature_names_out()


def _text(column: pd.Series) -> Encoder | None:
    from scipy.linalg import hadamard
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    known = column.dropna()
    counts, words = word_counts(known.iloc[:: len(known) // _TEXTS_TO_FIT + 1])
    n_texts = np.bincount(counts.indices, minlength=len(words))
    kept = np.argsort(-n_texts, kind="stable")[: min(np.count_nonzero(n_texts > 1), _MOST_WORDS)]
    if len(kept) < 2:
        return None
    tf_idf = TfidfTransformer(sublinear_tf=True)
    weighted = tf_idf.fit_transform(counts[:, kept])
    n_components = min(_TEXT_COMPONENTS, 1 << min(weighted.shape).bit_length() - 1)
    # The models scale each column alone. After this rotation all have one variance, so that the strong
    # components still outweigh the weak ones.
    axes = randomized_svd(weighted, n_components, random_state=0)[2].T @ hadamard(n_components, np.float32)

    def transform(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        codes, texts = pd.factorize(column)
        values = np.zeros((len(texts) + 1, n_components), np.float32)
        if len(texts):
            values[:-1] = tf_idf.transform(word_counts(texts, words[kept])[0]) @ axes
        is_blank = ~values.any(axis=1)  # a text without a known word says as little as a gap
        if column is fitted:
            uses = np.bincount(codes[codes >= 0], minlength=len(values)) * ~is_blank
            mean[:] = np.einsum("i,ij->j", uses / uses.sum(), values)
        values[is_blank] = mean
        return values, codes

    fitted, mean = column, np.zeros(n_components, np.float32)
    own = transform(column)
    names = [f"{column.name}: text {number}" for number in range(n_components)]
    return Encoder("as free text", names, lambda other: own if other.equals(fitted) else transform(other))
