import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from belated.features.encoder import Encoder
from belated.features.reading import FeatureReader
from belated.features.values import Features
from belated.features.vocabulary import MOST_CATEGORIES_PER_KEY
from belated.snapshots.archive import pack, unpack

keys = st.sampled_from(["a", "b", "a.b", ""])
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**63)
values = st.recursive(
    st.none() | st.booleans() | numbers | st.sampled_from(["x", "\0", "é"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=10,
)
contexts = st.dictionaries(keys, values, max_size=4)


def fit(sample):
    return Encoder.fit([(FeatureReader().read(context), Features()) for context in sample])


def encode(encoder, context):
    return encoder.encode([(FeatureReader().read(context), Features())])[0]


@pytest.mark.filterwarnings("error")
@given(st.lists(contexts, min_size=1, max_size=6), contexts)
def test_any_json_gives_a_small_finite_row_that_survives_storage(sample, context):
    encoder = fit(sample * 2)
    row = encode(encoder, context)
    assert np.abs(row).max() < 50
    assert (encode(unpack(Encoder, pack(encoder)), context) == row).all()


@pytest.mark.parametrize(("unit", "origin"), [(100, 0), (1, 1.8e9), (1e-9, 0)])
def test_units_and_origins_do_not_matter(unit, origin):
    def rows(unit, origin):
        sample = [{"x": origin + unit * x, "v": [origin + unit * x, origin]} for x in range(2, 50)]
        encoder = fit(sample)
        return np.array([encode(encoder, context) for context in sample])

    assert rows(unit, origin) == pytest.approx(rows(1, 0), abs=1e-4)


def test_an_outlier_does_not_flatten_the_other_values():
    sample = [{"x": x, "v": [x, -x]} for x in [*range(100), 1e30]]
    encoder = fit(sample)
    assert np.abs(encode(encoder, sample[10]) - encode(encoder, sample[90]))[1:].min() > 0.5


def test_missing_zero_text_and_truth_all_differ():
    sample = [{}, {"x": 0}, {"x": 1}, {"x": "1"}, {"x": True}, {"x": "true"}]
    encoder = fit(sample * 2)
    assert len({encode(encoder, context).tobytes() for context in sample}) == len(sample)
    assert (encode(encoder, {"x": None}) == encode(encoder, {})).all()


def test_a_vector_has_one_scale():
    encoder = fit([{"v": [x, 10 * x]} for x in range(20)])
    _, small, large = encode(encoder, {"v": [15, 150]})
    assert large == pytest.approx(10 * small, rel=1e-4)


def test_ids_neither_fill_the_vocabulary_nor_crowd_out_other_keys():
    sample = [{"once": f"r{i}", "user": f"u{i % 1000}", "plan": f"p{i % 3}"} for i in range(4000)]
    admitted = [path for path, _ in fit(sample).context.categories]
    assert admitted.count("once") == 0
    assert admitted.count("user") == MOST_CATEGORIES_PER_KEY
    assert admitted.count("plan") == 3
