import numpy as np
import pytest

from belated.features.whitening import whitening_matrix


def test_correlated_columns_are_decorrelated_and_keep_their_total_variance():
    covariance = np.array([[1, 0.8, 0.3], [0.8, 1, 0.2], [0.3, 0.2, 1]])
    sample = np.random.default_rng(0).multivariate_normal([5, 0, 0], covariance, 5000)
    assert np.cov((sample @ whitening_matrix(sample)).T) == pytest.approx(np.eye(3), abs=0.04)


def test_a_copy_of_a_column_does_not_blow_up_its_rounding():
    column = np.random.default_rng(0).normal(size=1000)
    assert np.abs(whitening_matrix(np.c_[column, column.round(3)])).max() < 5


@pytest.mark.parametrize("sample", [np.ones((5, 2)), np.ones((1, 2)), np.ones((5, 0))])
def test_columns_that_never_vary_are_left_alone(sample):
    assert (whitening_matrix(sample) == np.eye(sample.shape[1])).all()
