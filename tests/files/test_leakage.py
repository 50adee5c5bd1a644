import numpy as np
import pytest

from belated.files.evaluation.leakage import warnings


@pytest.mark.parametrize("rate", [0.01, 0.5])
def test_only_columns_that_follow_from_the_outcome_are_named(rate):
    rng = np.random.default_rng(0)
    outcomes = (rng.random(2000) < rate).tolist()
    rows = [
        {
            "id": f"user-{index}",
            "noise": rng.random(),
            "useful": rng.normal(bought),
            "spent": rng.exponential(30) * bought,
            "status": "paid" if bought else "left",
            **({"order": f"order-{index}"} if bought else {}),
        }
        for index, bought in enumerate(outcomes)
    ]
    named = {warning.split("'")[1] for warning in warnings(rows, outcomes)}
    assert named == {"spent", "status", "order"}
