import numpy as np
import pytest
from numpy.testing import assert_allclose

from regretopt import Summary
from regretopt.core.ridge import ridge, solve_penalised


def augmented_least_squares(U, y, penalty):
    p = U.shape[1]
    return np.linalg.lstsq(np.vstack([U, np.sqrt(penalty) * np.eye(p)]), np.concatenate([y, np.zeros(p)]))[0]


@pytest.mark.parametrize("penalty", [0.0, 0.3, np.array([0.0, 1, 2, 3, 4, 5])])
def test_ridge_leaves_the_intercept_unpenalised(penalty):
    rng = np.random.default_rng(0)
    U, y = rng.normal(5, 1, (40, 6)), rng.normal(9, 1, 40)
    coef, intercept = ridge(Summary.from_arrays(U, y), penalty)
    expected = augmented_least_squares(np.column_stack([U, np.ones(40)]), y, np.append(penalty * np.ones(6), 0))
    assert_allclose(np.append(coef, intercept), expected, rtol=1e-9)


@pytest.mark.parametrize("penalty", [0.0, 1e-30])
@pytest.mark.parametrize("seed", range(5))
def test_a_singular_system_gets_the_least_norm_answer(penalty, seed):
    rng = np.random.default_rng(seed)
    U, y = rng.normal(size=(30, 4))[:, [0, 1, 2, 3, 1]], rng.normal(size=(30, 2))
    assert_allclose(solve_penalised(U.T @ U, U.T @ y, penalty), np.linalg.pinv(U) @ y, atol=1e-12)


def test_a_huge_column_does_not_hide_the_small_ones():
    rng = np.random.default_rng(1)
    U, y = rng.normal(size=(50, 3)), rng.normal(size=50)
    scale = np.array([1e10, 1, 1])
    expected = augmented_least_squares(U, y, 0.5 / scale**2) / scale
    assert_allclose(solve_penalised((U * scale).T @ (U * scale), (U * scale).T @ y, 0.5), expected, rtol=1e-9)


def test_a_zero_matrix_gives_zero_and_the_arguments_are_left_alone():
    gram, rhs = np.zeros((3, 3)), np.ones(3)
    assert_allclose(solve_penalised(gram, rhs, 0.0), 0)
    assert_allclose(solve_penalised(gram, rhs, 2.0), 0.5)
    assert not gram.any() and (rhs == 1).all()
