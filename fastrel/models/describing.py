"""What marks each group: Fisher's exact test for shares, the Wilcoxon rank-sum test for numbers.

Each test sets one group against all other nodes, among those whose value is known. The p-values are
corrected for the number of tests by Bonferroni's method.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import ndtr, xlogy

from fastrel.graph import Graph
from fastrel.graph.encoding import as_numbers, column_kind, word_counts
from fastrel.graph.ids import factorize
from fastrel.graph.values import as_dense
from fastrel.partition import one_hot

COLUMNS = ["group", "attribute", "value", "statistic", "inside", "outside", "p_value", "description"]

# A table of candidate marks, and the number of tests that they were chosen from.
Tests = tuple[pd.DataFrame, int]


def describe_groups(graph: Graph, labels: np.ndarray, top: int = 10, max_p: float = 0.05) -> pd.DataFrame:
    """Each group's `top` marks among the graph's attributes and features; see `GroupModel.describe`."""
    results = list(_all_tests(graph, labels, top))
    found = [table for table, _ in results if len(table)]
    if not found:
        return pd.DataFrame(columns=COLUMNS)
    table, n_tests = pd.concat(found, ignore_index=True), sum(count for _, count in results)
    table = table.sort_values(["group", "evidence"], ascending=[True, False], kind="stable")
    # Whole numbers may be codes or amounts, and are tested as both. A group keeps the clearer reading.
    clearest = table.groupby(["group", "attribute"])["statistic"].transform("first")
    table = table[table["statistic"] == clearest].groupby("group").head(top).reset_index(drop=True)
    table["p_value"] = np.minimum(_p_values(table) * n_tests, 1)
    table = table[table["p_value"] <= max_p].sort_values(["group", "p_value"], kind="stable")
    table["description"] = [sentence(row) for row in table.itertuples()]
    return table[COLUMNS].reset_index(drop=True)


def sentence(mark: Any) -> str:
    """A row of `describe_groups` in a reader's terms: "year 2009: 98% of this group, 2% of the rest"."""
    if mark.statistic == "mean":
        inside, outside = _told_apart(mark.inside, mark.outside)
        return f"{mark.attribute}: {inside} on average in this group, {outside} in the rest"
    if mark.statistic == "word":
        subject = f'{mark.attribute} has "{mark.value}"'
    elif isinstance(mark.value, bool):
        subject = mark.attribute if mark.value else f"not {mark.attribute}"
    else:
        subject = f"{mark.attribute} {mark.value}"
    return f"{subject}: {_percent(mark.inside)} of this group, {_percent(mark.outside)} of the rest"


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """Both numbers with two digits of their difference. Four digits get no comma: they may be a year."""
    gap, size = abs(first - second), max(abs(first), abs(second))
    if not 1e-4 < gap < 1e12:
        return f"{first:.3g}", f"{second:.3g}"
    style = f"{',' * bool(size >= 10_000)}.{max(0, 1 - int(np.floor(np.log10(gap))))}f"
    return format(first, style), format(second, style)


def _all_tests(graph: Graph, labels: np.ndarray, top: int) -> Iterator[Tests]:
    members = sp.csr_array(one_hot(labels, int(labels.max()) + 1).T)
    features, encoded, attributes = graph.features, graph.feature_table, graph.attributes
    columns = {name: table[name] for table in (encoded, attributes) if table is not None for name in table}
    if {"group", "confidence"} <= columns.keys():  # an earlier fit's, left by `annotate`
        del columns["group"], columns["confidence"]
    if features is not None and encoded is None:
        names = graph.feature_names
        if sp.issparse(features):  # only the columns in use, since there may be billions
            features = sp.csr_array(features)
            used, (places,) = factorize(features.indices)
            features = sp.csr_array((features.data, places, features.indptr), (len(labels), len(used)))
            is_count = np.bincount(places, minlength=len(used)) < len(labels) / 2
        else:
            used = np.arange(features.shape[1])
            is_count = np.count_nonzero(features, axis=0) < len(labels) / 2
        titles = np.array([names[place] if names else f"feature {place}" for place in used], dtype=object)
        is_count &= len(used) > 100  # a wide, mostly empty table counts words: what tells is their presence
        for place in np.flatnonzero(~is_count):
            values = features[:, [place]]
            columns.setdefault(titles[place], pd.Series(as_dense(values)[:, 0]))
        if is_count.any():
            present = sp.csr_array(features[:, is_count] != 0)
            table, n_tests = _test_shares(members, present, np.ones(len(labels), bool), top)
            yield (
                table.assign(attribute=titles[is_count][table["value"]], value=True).astype(
                    {"value": object}
                ),
                n_tests,
            )
    for name, column in columns.items():
        for table, n_tests in _test_column(members, column, top):
            yield table.assign(attribute=name), n_tests


def _test_column(members: sp.csr_array, column: pd.Series, top: int) -> Iterator[Tests]:
    kind, known = column_kind(column), column.notna().to_numpy()
    if kind in ("number", "date"):
        numbers = as_numbers(column)
        known = np.isfinite(numbers)
        yield _test_means(members, numbers, known)
        if kind == "date" or (numbers[known] % 1).any():
            return
        column = column.where(known)
    elif kind in ("name", "empty"):
        return
    codes, found = pd.factorize(column)
    has_value = one_hot(np.maximum(codes, 0), max(len(found), 1))
    values: Sequence = found.tolist()
    if kind == "text":
        counts, words = word_counts(found)
        has_value, values = has_value @ (counts > 0), words.tolist()
    elif kind != "category":
        values = list(map(bool if kind == "flag" else int, values))
    table, n_tests = _test_shares(members, has_value, known, top)
    table["value"] = pd.Series([values[place] for place in table["value"]], table.index, object)
    yield table.assign(statistic="word" if kind == "text" else "share"), n_tests


def _test_shares(members: sp.csr_array, has_value: sp.csr_array, known: np.ndarray, top: int) -> Tests:
    """The values that are commoner in a group than outside it. `evidence` is half the G statistic."""
    counts = sp.coo_array(sp.csr_array(members * known) @ has_value)
    sizes, totals, n_known = members @ known, counts.sum(axis=0), np.count_nonzero(known)
    hits, size, total = counts.data, sizes[counts.row], totals[counts.col]
    kept = (hits * n_known > size * total) & (total > 1)
    hits, size, total, groups, values = (part[kept] for part in (hits, size, total, counts.row, counts.col))
    cells = hits, size - hits, total - hits, n_known - size - total + hits, n_known
    margins = size, n_known - size, total, n_known - total
    table = pd.DataFrame(
        {
            "group": groups.astype(np.int64),
            "value": values,
            "statistic": "share",
            "inside": hits / size,
            "outside": (total - hits) / (n_known - size),
            "evidence": sum(xlogy(part, part) for part in cells) - sum(xlogy(part, part) for part in margins),
            "hits": hits,
            "n_known": n_known,
            "total": total,
            "size": size,
        }
    )
    n_tests = np.count_nonzero(sizes) * np.count_nonzero(totals > 1)
    return table.sort_values("evidence", ascending=False, kind="stable").groupby("group").head(top), int(
        n_tests
    )


def _test_means(members: sp.csr_array, numbers: np.ndarray, known: np.ndarray) -> Tests:
    """Ranks, so that a few extreme nodes do not mark their group. `evidence` is half the square of z."""
    _, places, counts = np.unique(numbers[known], return_inverse=True, return_counts=True)
    n_known, ranks = len(places), np.zeros(len(numbers))
    ranks[known] = (counts.cumsum() - counts / 2 - n_known / 2)[places]
    sizes, sums = members @ known, members @ np.where(known, numbers, 0)
    groups = np.flatnonzero((sizes > 0) & (sizes < n_known) & (len(counts) > 1))
    size, rest = sizes[groups], n_known - sizes[groups]
    variance = size * rest * np.square(ranks).sum() / max(n_known * (n_known - 1), 1)
    table = pd.DataFrame(
        {
            "group": groups,
            "value": None,
            "statistic": "mean",
            "inside": sums[groups] / size,
            "outside": (sums.sum() - sums[groups]) / rest,
            "evidence": np.square((members @ ranks)[groups]) / (2 * variance),
        }
    )
    return table, len(groups)


def _p_values(table: pd.DataFrame) -> np.ndarray:
    from scipy.stats import hypergeom

    p_values = 2 * ndtr(-np.sqrt(2 * table["evidence"].to_numpy().clip(0)))
    if (shares := (table["statistic"] != "mean").to_numpy()).any():
        hits, *margins = table.loc[shares, ["hits", "n_known", "total", "size"]].to_numpy(np.int64).T
        p_values[shares] = hypergeom.sf(hits - 1, *margins)
    return p_values
