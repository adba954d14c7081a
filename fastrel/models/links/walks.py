"""Local similarity indices: common neighbours, resource allocation, Adamic-Adar and longer walks."""

from typing import NamedTuple

import numpy as np

from fastrel._backends.numba.prefetch import prefetch
from fastrel._jit import jit

OUT, IN = 1, 2
_FAN = 12  # neighbours followed at each of the last two steps of a walk of four

# Walks, each divided by the degrees of the nodes that it passes. The first is resource allocation.
TWO_STEPS, THREE_STEPS, FOUR_STEPS = range(3)
# Common neighbours; the second node's neighbours within two steps of the first; walks of three steps.
COMMON, NEAR, THREE_PLAIN = range(3, 6)
# Of the common neighbours: the largest 1 / degree, their walks to the first node, and their clustering.
RAREST, EMBEDDED, CLUSTERED = range(6, 9)
# Walks of three steps divided by one degree only; the common neighbours' odds of closing a triangle.
THREE_HALF, CLOSING = range(9, 11)
ADAMIC_ADAR, N_PLAIN = range(11, 13)
# With direction: a link either way, and the four ways to share a neighbour.
LINKED, FORWARD, BACKWARD, BOTH_OUT, BOTH_IN = range(N_PLAIN, N_PLAIN + 5)
# Walks first → a ← b → second, which favour a link the same way, and their reverse.
ZIGZAG, ZIGZAG_BACK, N_DIRECTED = range(N_PLAIN + 5, N_PLAIN + 8)

# Each undirected count is multiplied by this before log1p, so that its small values are not all near 0.
SCALES = np.array([30, 1000, 10000, 1, 1, 1, 30, 30, 10, 100, 1, 3], np.float32)


class Lists(NamedTuple):
    """The nodes' lists of neighbours in CSR form, and for each entry its direction: OUT, IN or both."""

    starts: np.ndarray
    neighbours: np.ndarray
    directions: np.ndarray


@jit(error_model="numpy")
def count_walks(
    lists: Lists,
    is_hub: np.ndarray,
    clustering: np.ndarray,
    pairs: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill a row of `counts` for each pair. `order` lists the pairs by their first node.

    The walks meet in the middle: those of two steps from a first node are counted once for all its pairs.
    """
    starts, neighbours, directions = lists
    entry_of = np.zeros(len(is_hub), np.int64)  # 1 + a neighbour's entry in the first node's list
    # Walks of two steps: plain, over the middle's degree, and with direction, → ← and ← →.
    is_directed = counts.shape[1] > N_PLAIN
    reached = np.zeros((len(is_hub), 4 if is_directed else 2), np.float32)
    touched, n_touched, first = np.empty(len(is_hub) + 1, np.int64), 0, -1
    for turn, row in enumerate(order):
        # In a large graph each list waits for memory, so the next pair's are asked for now.
        for side in range(2):
            prefetch(neighbours, starts[pairs[order[min(turn + 2, len(order) - 1)], side]])
            node = pairs[order[min(turn + 1, len(order) - 1)], side]
            for entry in range(starts[node], min(starts[node + 1], starts[node] + _FAN)):
                prefetch(neighbours, starts[neighbours[entry]])
        if pairs[row, 0] != first:
            for place in range(n_touched):
                for column in range(reached.shape[1]):
                    reached[touched[place], column] = 0
            first, n_touched = pairs[row, 0], 0
            for entry in range(starts[first], starts[first + 1]):
                middle = neighbours[entry]
                entry_of[middle] = entry + 1
                if is_hub[middle]:
                    continue
                share = np.float32(1 / (starts[middle + 1] - starts[middle]))
                for onward in range(starts[middle], starts[middle + 1]):
                    end = neighbours[onward]
                    touched[n_touched] = end
                    n_touched += reached[end, 0] == 0
                    reached[end, 0] += 1
                    reached[end, 1] += share
                    if is_directed:
                        reached[end, 2] += directions[entry] & OUT > 0 and directions[onward] & IN > 0
                        reached[end, 3] += directions[entry] & IN > 0 and directions[onward] & OUT > 0

        second, found = pairs[row, 1], counts[row]
        degree = starts[second + 1] - starts[second]
        for entry in range(starts[second], starts[second + 1]):
            middle = neighbours[entry]
            share = 1 / (starts[middle + 1] - starts[middle])
            is_common = starts[first] < entry_of[middle] <= starts[first + 1]
            if not is_hub[middle]:
                found[THREE_STEPS] += reached[middle, 1] * share
            found[NEAR] += is_common or reached[middle, 0] > 0
            found[THREE_PLAIN] += reached[middle, 0]
            found[THREE_HALF] += reached[middle, 0] * share
            if is_common:
                found[TWO_STEPS] += share
                found[COMMON] += 1
                found[ADAMIC_ADAR] -= 1 / np.log(min(share, 0.5))
                found[RAREST] = max(found[RAREST], share)
                found[EMBEDDED] += reached[middle, 0] * share * share
                found[CLUSTERED] += clustering[middle]
                found[CLOSING] += clustering[middle] / (1.02 - clustering[middle])
            if is_directed:
                found[ZIGZAG] += reached[middle, 2] * (directions[entry] & IN > 0)
                found[ZIGZAG_BACK] += reached[middle, 3] * (directions[entry] & OUT > 0)
                found[LINKED] += middle == first
                if is_common:
                    ours, theirs = directions[entry_of[middle] - 1], directions[entry]
                    found[FORWARD] += ours & OUT > 0 and theirs & IN > 0
                    found[BOTH_OUT] += ours & theirs & OUT > 0
                    found[BACKWARD] += ours & IN > 0 and theirs & OUT > 0
                    found[BOTH_IN] += ours & theirs & IN > 0

        stride = degree // _FAN + 1
        for entry in range(starts[second], starts[second + 1], stride):
            start, stop = starts[neighbours[entry]], starts[neighbours[entry] + 1]
            onward_stride, total = (stop - start) // _FAN + 1, 0.0
            for onward in range(start, stop, onward_stride):
                middle = neighbours[onward]
                if reached[middle, 1] > 0:
                    total += reached[middle, 1] / (starts[middle + 1] - starts[middle])
            found[FOUR_STEPS] += total * stride * onward_stride / (stop - start)
