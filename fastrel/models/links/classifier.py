"""A multilayer perceptron from a pair's description to the calibrated log odds of a link."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from fastrel._backends.threads import map_threads
from fastrel._jit import jit
from fastrel.models.links.settings import SETTINGS
from fastrel.storage.stored import Floats, OrNone, Record

_REACH = 100.0  # how far the calibration curve runs beyond its outer knots, in log odds


class PairClassifier(NamedTuple):
    """Two hidden layers beside a linear path. Each matrix's last row is its bias."""

    scaling: np.ndarray  # 4×F: the least and most that training saw, the mean, and 1 / deviation
    linear: np.ndarray
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray
    curve: np.ndarray  # 2×P points of the rising line that turns the output into calibrated log odds

    @classmethod
    def fit(
        cls,
        table: np.ndarray,
        is_link: np.ndarray,
        log_rates: np.ndarray,
        rng: np.random.Generator,
        *,
        is_first: np.ndarray | None = None,
    ) -> Self:
        """Noise-contrastive estimation (Gutmann and Hyvärinen 2010).

        Each pair's logit is offset by the log of the rate at which it is drawn as a non-link, so that the
        network learns the true odds. Its highest outputs are overfitted, so they are calibrated on the
        held-out outputs of two more networks, each trained on half the pairs. `is_first` marks
        one half, which by default is random.
        """
        if is_first is None:
            is_first = rng.permutation(len(table)) < len(table) // 2
        unseen = np.empty(len(table))

        def train(task: tuple[np.ndarray | None, np.random.Generator]) -> list[np.ndarray]:
            half, rng = task
            if half is None:
                return _train(table, is_link, log_rates, rng)
            network = _train(table[half], is_link[half], log_rates[half], rng)
            unseen[~half] = _forward(table[~half], *network)
            return network

        with threadpool_limits(1):  # the products are too small to share
            whole, *_ = map_threads(train, zip((None, is_first, ~is_first), rng.spawn(3), strict=True))
            return cls._make([*whole, _calibration(unseen, is_link, log_rates)])

    def log_odds(self, table: np.ndarray) -> np.ndarray:
        # A loaded network may differ, and the loop would not check.
        if table.shape[1] != self.scaling.shape[1]:
            raise ValueError(f"the link network takes {self.scaling.shape[1]} columns, not {table.shape[1]}")
        return np.interp(_forward(table, *self[:-1]), *self.curve)


def _train(
    table: np.ndarray, is_link: np.ndarray, log_rates: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Fit the linear path by ridge regression to the sampling rates, and then the hidden layers to the rest.

    The rates favour close pairs, so with little to learn from, the ranking is near resource allocation's.
    """
    mean = table.mean(axis=0, dtype=np.float64)
    inputs = np.ones((len(table), table.shape[1] + 1), np.float32)
    centred = np.subtract(table, mean.astype(np.float32), out=inputs[:, :-1])
    deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(table))
    scaling = np.array([table.min(axis=0), table.max(axis=0), mean, 1 / (deviation + 1e-3)], np.float32)
    centred *= scaling[3]
    ridge = np.diag(np.r_[np.full(table.shape[1], 0.01 * len(table)), 0])
    linear = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ log_rates.astype(np.float32))
    linear = linear.astype(np.float32)
    linear[-1] += _shift(inputs @ linear - log_rates, is_link)
    layers = _train_layers(inputs, is_link, (inputs @ linear - log_rates).astype(np.float32), rng)
    return [scaling, linear, *layers]


def _calibration(outputs: np.ndarray, is_link: np.ndarray, log_rates: np.ndarray) -> np.ndarray:
    """Piecewise linear Platt scaling, with a penalty that holds the slopes near one."""
    bends = np.quantile(outputs[is_link], SETTINGS.calibration_knots)
    knots = np.r_[bends[0] - _REACH, bends, bends[-1] + _REACH]

    def basis(values: np.ndarray) -> np.ndarray:
        runs = np.clip(values[:, None], knots[:-1], knots[1:]) - np.r_[bends[0], bends]
        return np.column_stack([np.ones(len(values)), runs])

    design, identity = basis(outputs), np.r_[bends[0], np.ones(len(knots) - 1)]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, change = design @ weights - log_rates, weights - identity
        misfit = np.logaddexp(0, logits).sum() - logits[is_link].sum()
        return misfit + change @ change, (expit(logits) - is_link) @ design + 2 * change

    bounds = [(None, None)] + [SETTINGS.calibration_slopes] * (len(knots) - 1)
    weights = minimize(loss, identity, jac=True, bounds=bounds, tol=1e-6).x
    return np.stack([knots, basis(knots) @ weights])


def _shift(logits: np.ndarray, is_link: np.ndarray) -> float:
    """What to add to the logits so that they expect as many links as there are."""
    n_links, reach = np.clip(is_link.sum(), 0.5, len(logits) - 0.5), np.abs(logits).max() + 30
    return brentq(lambda shift: expit(logits + shift).sum() - n_links, -reach, reach, xtol=1e-3)


def _train_layers(
    inputs: np.ndarray, is_link: np.ndarray, offsets: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """AdamW on the logistic loss. scikit-learn's networks take no offsets, and torch takes longer to load."""
    shapes = list(
        zip(
            (inputs.shape[1], SETTINGS.hidden_widths[0] + 1, SETTINGS.hidden_widths[1] + 1),
            (*SETTINGS.hidden_widths, 1),
            strict=True,
        )
    )
    cuts = np.cumsum([rows * columns for rows, columns in shapes])
    state = np.zeros((4, cuts[-1]), np.float32)  # the weights, their gradients, and Adam's two moments
    layers, gradients = (
        tuple(part.reshape(shape) for part, shape in zip(np.split(flat, cuts[:-1]), shapes, strict=True))
        for flat in state[:2]
    )
    for layer, gain in zip(layers, (1, 1, 0.1), strict=True):
        layer[:-1] = rng.normal(0, gain / np.sqrt(len(layer)), layer[:-1].shape)

    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(SETTINGS.n_epochs)])
    n_steps = min(len(order) // SETTINGS.batch_size, SETTINGS.max_steps)
    steps = np.arange(n_steps)
    rates = SETTINGS.learning_rate * np.minimum((steps + 1) / 20, 1 - steps / max(n_steps, 1))
    # For each step: the rate with Adam's bias correction, and the share by which the weights decay.
    schedule = np.column_stack([rates * np.sqrt(1 - 0.99 ** (steps + 1)), rates * SETTINGS.weight_decay])
    batches = order[: n_steps * SETTINGS.batch_size].reshape(-1, SETTINGS.batch_size)
    _descend((inputs, is_link, offsets), batches, schedule.astype(np.float32), layers, gradients, state)
    return [layer.copy() for layer in layers]


@jit(error_model="numpy")
def _descend(
    data: tuple[np.ndarray, np.ndarray, np.ndarray],
    batches: np.ndarray,
    schedule: np.ndarray,
    layers: tuple[np.ndarray, ...],
    gradients: tuple[np.ndarray, ...],
    state: np.ndarray,
) -> None:
    """One step for each row of `batches`. Compiled, so that networks train side by side without the GIL."""
    (inputs, is_link, offsets), size, zero = data, batches.shape[1], np.float32(0)
    # Each layer's inputs, with a last column of ones, and its outputs, which later hold their errors.
    below = [np.empty((size, len(layer)), np.float32) for layer in layers]
    above = [np.empty((size, layer.shape[1]), np.float32) for layer in layers]
    errors = [np.empty((size, len(layer)), np.float32) for layer in layers]
    for step in range(len(batches)):
        for depth in range(len(layers)):
            values, source = below[depth], above[depth - 1] if depth else inputs
            for row in range(size):
                given = source[row if depth else batches[step, row]]
                for column in range(values.shape[1] - 1):
                    values[row, column] = max(given[column], zero) if depth else given[column]
                values[row, -1] = 1
            np.dot(values, layers[depth], above[depth])
        for row in range(size):
            pair = batches[step, row]
            above[-1][row, 0] = 1 / (1 + np.exp(-above[-1][row, 0] - offsets[pair])) - is_link[pair]
        for depth in range(len(layers) - 1, -1, -1):
            np.dot(below[depth].T, above[depth], gradients[depth])
            if depth:
                passed, outputs = errors[depth], above[depth - 1]
                np.dot(above[depth], layers[depth].T, passed)
                for row in range(size):
                    for column in range(outputs.shape[1]):
                        outputs[row, column] = passed[row, column] * np.float32(outputs[row, column] > 0)
        weights, slopes, mean, square = state[0], state[1], state[2], state[3]
        rate, decay, tiny = schedule[step, 0], schedule[step, 1], np.float32(1e-12)
        for place in range(len(weights)):
            # `tiny` keeps the moments of dead units out of the slow subnormal numbers.
            mean[place] += np.float32(0.1) * (slopes[place] + tiny - mean[place])
            square[place] += np.float32(0.01) * (slopes[place] * slopes[place] + tiny - square[place])
            weights[place] -= rate * mean[place] / np.sqrt(square[place]) + decay * weights[place]


@jit(fastmath=True)
def _forward(
    table: np.ndarray,
    scaling: np.ndarray,
    linear: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    last: np.ndarray,
) -> np.ndarray:
    """Row by row, so that a pair's score does not depend on which others are asked for with it."""
    found, inputs = np.empty(len(table)), np.ones(len(linear), np.float32)
    hidden, deeper = np.ones(len(second), np.float32), np.ones(len(last), np.float32)
    layers = (first.T.copy(), inputs, hidden), (second.T.copy(), hidden, deeper)
    for row in range(len(table)):
        total = linear[-1]
        for column in range(table.shape[1]):
            value = min(max(table[row, column], scaling[0, column]), scaling[1, column])
            inputs[column] = (value - scaling[2, column]) * scaling[3, column]
            total += linear[column] * inputs[column]
        for weights, below, above in layers:
            for unit in range(len(weights)):
                value = np.float32(0)
                for column in range(len(below)):
                    value += weights[unit, column] * below[column]
                above[unit] = max(value, np.float32(0))
        for unit in range(len(deeper)):
            total += last[unit, 0] * deeper[unit]
        found[row] = total
    return found


STORED_CLASSIFIER: OrNone = OrNone(
    Record(
        PairClassifier,
        scaling=Floats("4 T"),
        linear=Floats("T+1"),
        first=Floats("T+1 A"),
        second=Floats("A+1 B"),
        last=Floats("B+1 1"),
        curve=Floats("2 5"),
    )
)
