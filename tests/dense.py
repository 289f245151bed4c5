"""The paper's algorithms as printed, with Np×Np matrices: the oracle of the tests and the benchmarks' baseline."""

import numpy as np


def algorithm_1(datasets, kappa, eta, sign=-1):
    """The local models (N, p) and the weights; `sign=+1` gives (13) as printed."""
    p = datasets[0][0].shape[1]
    if kappa:
        local = np.array([np.linalg.solve(U.T @ U + kappa * np.eye(p), U.T @ y) for U, y in datasets])
    else:
        local = np.array([np.linalg.lstsq(U, y)[0] for U, y in datasets])
    U, y = datasets[0]
    scores = np.array([np.mean((U @ theta - y) ** 2) for theta in local])
    prior = np.maximum(scores[0] + eta - scores, 0)
    weights = prior * np.exp(sign * np.where(prior > 0, scores - scores[0], 0) / eta)
    return local, weights / weights.sum()


def terminal_conditions(datasets, weights):
    """P(T), S(T) and r(T) of (36) to (38)."""
    W = np.kron(weights, np.eye(datasets[0][0].shape[1]))
    P = W.T @ sum(w * U.T @ U for w, (U, _) in zip(weights, datasets, strict=True)) @ W
    S = -W.T @ sum(w * U.T @ y for w, (U, y) in zip(weights, datasets, strict=True))
    return P, S, sum(w * y @ y for w, (_, y) in zip(weights, datasets, strict=True))


def by_inverse(matrix, vector):
    return np.linalg.inv(matrix) @ vector


def algorithm_2(datasets, local, weights, lam, beta, steps, solve=by_inverse):
    """Every iterate, (T + 1, N, p), by (14) to (16). `np.linalg.solve` as `solve` is faster than the printed form."""
    star, identity = local.ravel(), np.eye(local.size)
    P, S = {}, {}
    P[steps], S[steps], _ = terminal_conditions(datasets, weights)
    for t in range(steps - 1, 0, -1):
        inverse = np.linalg.inv((lam + beta) * identity + P[t + 1])
        P[t] = beta * identity - beta**2 * inverse
        S[t] = beta * inverse @ (S[t + 1] - lam * star)
    iterates = [star]
    for t in range(steps):
        pull = lam * iterates[t] + P[t + 1] @ iterates[t] - lam * star + S[t + 1]
        iterates.append(iterates[t] - solve((lam + beta) * identity + P[t + 1], pull))
    return np.reshape(iterates, (steps + 1, *local.shape))


def regression(datasets, eta=100, sign=-1, solve=by_inverse):
    """θʷ at Experiment 1's κ = 2, λ = 2, β = 1 and T = 1."""
    local, weights = algorithm_1(datasets, 2, eta, sign)
    return weights @ algorithm_2(datasets, local, weights, 2, 1, 1, solve)[-1]


def optimal_cost(datasets, local, weights, lam, beta, steps):
    """(35), by (36) to (38)."""
    star, identity = local.ravel(), np.eye(local.size)
    P, S, r = terminal_conditions(datasets, weights)
    for _ in range(steps):
        inverse, shifted = np.linalg.inv((lam + beta) * identity + P), S - lam * star
        P, S = beta * identity - beta**2 * inverse, beta * inverse @ shifted
        r = r - shifted @ inverse @ shifted + lam * star @ star
    return star @ P @ star + 2 * S @ star + r


def algorithm_3(datasets, local, start, lam, beta, steps):
    """Every iterate from `start`, (T + 1, N, p), by (18) to (20)."""
    N, p = local.shape
    identity, mean = np.eye(p), local.mean(axis=0)
    pi1 = pi2 = sum(U.T @ U for U, _ in datasets) / N**3
    pi3 = -sum(U.T @ y for U, y in datasets) / N**2
    drivers = []
    for _ in range(steps):
        inner = np.linalg.inv((lam + beta) * identity + pi1 + (N - 2) * pi2)
        gamma1 = np.linalg.inv((lam + beta) * identity + pi1 - (N - 1) * pi2 @ inner @ pi2)
        gamma2 = -gamma1 @ pi2 @ inner
        drivers.append((gamma1, gamma2, pi1, pi2, pi3))
        pi1, pi2 = beta * identity - beta**2 * gamma1, -(beta**2) * gamma2
        pi3 = beta * (gamma1 + (N - 1) * gamma2) @ (pi3 - lam * mean)
    iterates = [start]
    for gamma1, gamma2, pi1, pi2, pi3 in reversed(drivers):
        own = (gamma1 - gamma2) @ (lam * identity + pi1 - pi2)
        common = (gamma1 @ pi2 + gamma2 @ (lam * identity + pi1 + (N - 2) * pi2)) @ iterates[-1].sum(axis=0)
        constant = (gamma1 + (N - 1) * gamma2) @ (pi3 - lam * mean)
        iterates.append(np.array([theta - own @ theta - common - constant for theta in iterates[-1]]))
    return np.array(iterates)


def loss(datasets, weights, iterate):
    """(3)."""
    coef = weights @ iterate
    return sum(w * np.sum((U @ coef - y) ** 2) for w, (U, y) in zip(weights, datasets, strict=True))


def least_loss(datasets, weights):
    """l* of (5)."""
    U = np.vstack([np.sqrt(w) * U for w, (U, _) in zip(weights, datasets, strict=True)])
    y = np.concatenate([np.sqrt(w) * y for w, (_, y) in zip(weights, datasets, strict=True)])
    return np.sum((U @ np.linalg.lstsq(U, y)[0] - y) ** 2)


def agent_regrets(iterates, lam, beta):
    """(26), anchored at the first iterate."""
    return np.sum(lam * (iterates[1:] - iterates[0]) ** 2 + beta * np.diff(iterates, axis=0) ** 2, axis=(0, 2))


def energy(datasets, weights, iterates, lam, beta):
    """(6)."""
    return agent_regrets(iterates, lam, beta).sum() + loss(datasets, weights, iterates[-1])
