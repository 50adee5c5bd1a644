import numpy as np
import pytest

from belated.learning.forgetting import Forgetting


def test_discounts_multiply_and_their_record_stays_short():
    forgetting = Forgetting()
    forgetting.discount(10, 0.5)
    forgetting.discount(20, 0.1)
    assert forgetting.factor_of(np.array([9, 10, 19, 20])) == pytest.approx([0.05, 0.1, 0.1, 1])
    for change in range(30, 10_000, 10):
        forgetting.discount(change, 0.5)
    assert len(forgetting.changes) < 25
    assert forgetting.factor_of(np.array([1, 9985, 9990])) == pytest.approx([1e-6, 0.5, 1])
