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
        cls, table: np.ndarray, is_link: np.ndarray, log_rates: np.ndarray, rng: np.random.Generator
    ) -> Self:
        """Noise-contrastive estimation (Gutmann and Hyvärinen 2010).

        Each pair's logit is offset by the log of the rate at which it is drawn as a non-link, so that the
        network learns the true odds. Its highest outputs are overfitted, so they are calibrated on the
        held-out outputs of two more networks, each trained on half the pairs.
        """
        is_first = rng.permutation(len(table)) < len(table) // 2
        tasks = zip((np.ones_like(is_first), is_first, ~is_first), rng.spawn(3), strict=True)
        with threadpool_limits(1):  # the products are too small to share
            whole, first, second = map_threads(
                lambda task: _train(table[task[0]], is_link[task[0]], log_rates[task[0]], task[1]), tasks
            )
            unseen = np.empty(len(table))
            unseen[is_first] = _forward(table[is_first], *second)
            unseen[~is_first] = _forward(table[~is_first], *first)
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
    mean, deviation = table.mean(axis=0, dtype=np.float64), table.std(axis=0, dtype=np.float64)
    scaling = np.array([table.min(axis=0), table.max(axis=0), mean, 1 / (deviation + 1e-3)], np.float32)
    inputs = np.ones((len(table), table.shape[1] + 1), np.float32)
    np.multiply(table - scaling[2], scaling[3], out=inputs[:, :-1])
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
    weights, gradients, mean, square = np.zeros((4, cuts[-1]), np.float32)
    layers, layer_gradients = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, cuts[:-1]), shapes, strict=True)]
        for flat in (weights, gradients)
    )
    for layer, gain in zip(layers, (1, 1, 0.1), strict=True):
        layer[:-1] = rng.normal(0, gain / np.sqrt(len(layer)), layer[:-1].shape)

    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(SETTINGS.n_epochs)])
    n_steps = min(len(order) // SETTINGS.batch_size, SETTINGS.max_steps)
    hidden = [np.ones((SETTINGS.batch_size, width + 1), np.float32) for width in SETTINGS.hidden_widths]
    for step, rows in enumerate(order[: n_steps * SETTINGS.batch_size].reshape(-1, SETTINGS.batch_size)):
        values = [inputs.take(rows, axis=0), *hidden]
        for depth, above in enumerate(hidden):
            np.maximum(values[depth] @ layers[depth], 0, out=above[:, :-1])
        errors = expit(values[2] @ layers[2] + offsets[rows, None]) - is_link[rows, None]
        for depth in (2, 1, 0):
            np.matmul(values[depth].T, errors, out=layer_gradients[depth])
            if depth:
                errors = np.dot(errors, layers[depth][:-1].T) * (values[depth][:, :-1] > 0)
        # The small constants keep the moments of dead units out of the slow subnormal numbers.
        mean += 0.1 * (gradients + 1e-12 - mean)
        square += 0.01 * (gradients * gradients + 1e-12 - square)
        rate = SETTINGS.learning_rate * min((step + 1) / 20, 1 - step / n_steps)
        weights -= rate * (
            mean / np.sqrt(square / (1 - 0.99 ** (step + 1))) + SETTINGS.weight_decay * weights
        )
    return [layer.copy() for layer in layers]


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


def stored_classifier(n_columns: str) -> OrNone:
    """How a model file holds one. `n_columns` is a letter for the length of its descriptions."""
    return OrNone(
        Record(
            PairClassifier,
            scaling=Floats(f"4 {n_columns}"),
            linear=Floats(f"{n_columns}+1"),
            first=Floats(f"{n_columns}+1 A"),
            second=Floats("A+1 B"),
            last=Floats("B+1 1"),
            curve=Floats("2 5"),
        )
    )


STORED_CLASSIFIER = stored_classifier("T")
