import numpy as np
import pytest
from numpy.testing import assert_allclose

from regretopt import Summary


def assert_describes(summary, U, y, weights=None, tolerance=1e-10):
    """Compare with the textbook two-pass moments, taken in extended precision."""
    U, y = U.astype(np.longdouble), y.astype(np.longdouble)
    weights = np.ones(len(U)) if weights is None else weights
    mean, y_mean = np.average(U, axis=0, weights=weights), np.average(y, axis=0, weights=weights)
    weighted = (U - mean).T * weights
    assert summary.rows == np.count_nonzero(weights)
    assert summary.weight == pytest.approx(weights.sum())
    expected = {
        "mean": mean,
        "y_mean": y_mean,
        "gram": weighted @ (U - mean),
        "cross": weighted @ (y - y_mean),
        "y_scatter": weights @ (y - y_mean) ** 2,
    }
    for name, value in expected.items():
        got = getattr(summary, name)
        assert got.shape == value.shape and got.dtype == np.float64
        assert_allclose(got, value.astype(float), rtol=0, atol=tolerance * float(np.abs(value).max()), err_msg=name)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
@pytest.mark.parametrize(("rows", "outputs"), [(1, ()), (7, (3,)), (40_001, ())])
@pytest.mark.parametrize("weighted", [False, True])
def test_moments_match_the_two_pass_formulas(order, dtype, rows, outputs, weighted):
    rng = np.random.default_rng(0)
    U = np.array(1000 * rng.normal(3, 1, (rows, 5)), dtype=dtype, order=order)
    y = rng.normal(size=(rows, *outputs))
    weights = rng.integers(0, 3, rows) + np.eye(1, rows)[0] if weighted else None
    assert_describes(Summary.from_arrays(U, y, weights), U, y, weights)


def test_merging_survives_an_offset_of_1e8():
    rng = np.random.default_rng(1)
    U, y = rng.normal(1e8, 1, (500, 4)), rng.normal(1e8, 1, (500, 2))
    parts = [Summary.from_arrays(U[rows], y[rows]) for rows in np.split(np.arange(500), [1, 90, 300])]
    assert_describes(Summary.from_arrays(U, y), U, y)
    assert_describes(sum(parts[1:], parts[0]), U, y, tolerance=1e-7)  # the means themselves are rounded to 1e-8


def test_constant_columns_have_exactly_no_scatter():
    U = np.column_stack([np.full(1001, 0.1), np.arange(1001.0)])
    summary = Summary.from_arrays(U, np.full(1001, 1e8 / 3))
    assert summary.gram[0, 0] == 0 and summary.y_scatter == 0 and summary.mean[0] == 0.1


def test_rows_of_zero_weight_do_not_disturb_the_rest():
    rng = np.random.default_rng(2)
    U, y, weights = rng.normal(size=(300, 3)), rng.normal(size=300), np.ones(300)
    U[:250], weights[:250] = 1e12, 0
    assert_describes(Summary.from_arrays(U, y, weights), U[250:], y[250:])


def test_uncentred_gives_the_raw_products():
    rng = np.random.default_rng(3)
    U, y = rng.normal(2, 1, (30, 4)), rng.normal(1, 1, (30, 2))
    gram, cross = Summary.from_arrays(U, y).uncentred()
    assert_allclose(gram, U.T @ U)
    assert_allclose(cross, U.T @ y)


@pytest.mark.parametrize(
    ("U", "y", "weights", "message"),
    [
        ([[1.0, np.nan]], [1.0], None, r"U\[0, 1\] is nan"),
        ([[1.0], [2.0]], [1.0, np.inf], None, r"y\[1\] is inf"),
        ([[1e200], [-1e200]], [1.0, 2.0], None, "overflow"),
        ([1.0, 2.0], [1.0, 2.0], None, r"U has shape \(2,\)"),
        (np.empty((0, 3)), [], None, r"U has shape \(0, 3\)"),
        ([[1.0], [2.0]], [1.0], None, "U has 2 rows"),
        ([["a"]], [1.0], None, "real numbers"),
        ([[1.0], [2.0]], [1.0, 2.0], [1, -1], r"sample_weight\[1\] is -1"),
        ([[1.0], [2.0]], [1.0, 2.0], [0, 0], "all zero"),
    ],
)
def test_bad_input_is_named(U, y, weights, message):
    with pytest.raises(ValueError, match=message):
        Summary.from_arrays(U, y, weights)


def test_summaries_of_different_widths_do_not_merge():
    with pytest.raises(ValueError, match="Cannot merge"):
        Summary.from_arrays(np.eye(2), np.ones(2)) + Summary.from_arrays(np.eye(3), np.ones(3))
