"""The mixed-membership models in plain PyTorch, and small problems to try the pair kernel on."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch

from fastrel.ops.pairs import Blockmodel, Estimator, PairKernel, State

SAMPLED = Estimator(max_links=8, n_non_links=6)


def pair_probabilities(model, left, right, logits, strengths):
    """For memberships [..., K] of each pair's two ends, and r_a + r_b."""
    if model.likelihood == "full":
        return ((left @ strengths.sigmoid()) * right).sum(-1)
    same = left * right
    if model.likelihood == "assortative":
        return (same * strengths[0].sigmoid()).sum(-1) + (1 - same.sum(-1)) * model.background
    return (same * (strengths[0] + logits[..., None]).sigmoid()).sum(-1) + (
        1 - same.sum(-1)
    ) * logits.sigmoid()


def exact_gradient(model, adjacency, state):
    """The log likelihood; its gradient by log φ; and the log posterior's by r, q and (μ, log s)."""
    log_phi, corrections, free, prior = (
        torch.tensor(x, dtype=torch.float64, requires_grad=True)
        for x in (np.log(np.maximum(state.memberships, 1e-300)), *state[1:])
    )
    is_full = model.likelihood == "full"
    strengths = free.triu() + free.triu(1).T if is_full else free
    first, second = np.triu_indices(len(log_phi), 1)
    memberships, logits = log_phi.softmax(1), corrections[first] + corrections[second]
    links = pair_probabilities(model, memberships[first], memberships[second], logits, strengths)
    likelihood = (
        torch.where(torch.tensor(adjacency.toarray()[first, second] > 0), links, 1 - links).log().sum()
    )
    if model.has_corrections:
        normal = torch.distributions.Normal
        total = normal(0, model.strength_prior).log_prob(free).sum()
        total = total + normal(prior[0], prior[1].exp()).log_prob(corrections).sum()
        total = total + normal(0, torch.tensor([model.mean_prior, model.spread_prior])).log_prob(prior).sum()
    else:  # the density of q, where σ(q) is Beta(η, 1)
        total = (model.strength_prior * free.sigmoid().log() + (-free).sigmoid().log()).sum()
    found = torch.autograd.grad(
        likelihood + total, (log_phi, corrections, free, prior), materialize_grads=True
    )
    by_log_phi, by_corrections, by_strengths, by_prior = (x.numpy() for x in found)
    if is_full:
        by_strengths = np.triu(by_strengths) + np.triu(by_strengths, 1).T
    return likelihood.item(), by_log_phi, by_corrections, by_strengths, by_prior


def random_problem(likelihood, n_nodes, n_groups, seed=0):
    """A model, a graph with a hub and a node without links, and a state with no zero in it."""
    rng = np.random.default_rng(seed)
    linked = rng.random((n_nodes, n_nodes)) < 6 / n_nodes
    linked[0], linked[:, -1] = rng.random(n_nodes) < 0.8, False
    linked = np.triu(linked, 1)
    model = Blockmodel(likelihood, n_groups, 0.3, 2.0, background=0.02 * (likelihood == "assortative"))
    memberships = rng.dirichlet(np.full(n_groups, 1 / n_groups), n_nodes) + 1e-4
    strengths = rng.normal(-1, 1, (model.n_strength_rows, n_groups))
    if likelihood == "full":
        strengths = (strengths + strengths.T) / 2
    corrections = rng.normal(-1.5, 0.7, n_nodes) * model.has_corrections
    if model.has_corrections:
        strengths = np.abs(strengths) + 1
    state = State(
        memberships / memberships.sum(1, keepdims=True), corrections, strengths, np.array([-1.0, -0.2])
    )
    return model, sp.csr_array((linked | linked.T).astype(float)), state


def sparse_problem(likelihood, n_nodes, n_groups, seed=0):
    """The same with sparse rows, of every length up to a full one. Few communities are used, so they meet."""
    model, adjacency, state = random_problem(likelihood, n_nodes, n_groups, seed)
    rng, memberships = np.random.default_rng(seed), np.zeros((n_nodes, n_groups))
    used = np.linspace(0, n_groups - 1, 40).astype(int)
    for node, row in enumerate(memberships):
        length = 32 - node if node < 32 else 1 + node % 4
        row[rng.choice(used, length, replace=False)] = rng.dirichlet(np.ones(length))
    model = replace(model, alpha=0.2 / n_groups, n_slots=32)
    return model, adjacency, state._replace(memberships=sp.csr_array(memberships))


def as_dense(model, adjacency, state):
    return replace(model, n_slots=0), adjacency, state._replace(memberships=state.memberships.toarray())


def kernel_for(model, adjacency, state, estimator=SAMPLED, key=5, device="auto"):
    return PairKernel(adjacency, model, estimator, state, key, device)


def estimate(kernel, state):
    """One estimate of what `exact_gradient` gives, as a flat array."""
    found = kernel.gradient()
    by_log_phi = found.counts - state.memberships * (found.counts.sum(1, keepdims=True) + found.rates)
    by_nodes = by_log_phi * kernel.n_batches, found.corrections * kernel.n_batches
    return np.concatenate([found.trace[:1], *by_nodes, found.strengths, found.degree_prior], axis=None)
