import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from belated import BelatedError
from belated.domain.limits import Limits
from belated.domain.requests import DecideRequest
from belated.domain.validation import parse
from belated.features.reading import FeatureReader
from belated.features.table import FeatureTable


def read(json):
    return FeatureReader().read(json)


def test_each_kind_of_value():
    features = read(
        {
            "n": 3,
            "s": "3",
            "b": True,
            "gone": None,
            "user": {"age": 31.5},
            "tags": ["x", "y", "x"],
            "pixels": [0, 255],
            "empty": [],
        }
    )
    assert features.numbers == {"n": 3, "user.age": 31.5}
    assert features.categories == {("s", "3"), ("b", True), ("tags", "x"), ("tags", "y")}
    assert {path: list(vector) for path, vector in features.vectors.items()} == {"pixels": [0, 255]}


def test_objects_in_a_list_are_pooled():
    features = read({"cart": [{"price": 10, "kind": "tea", "v": [2]}, {"price": 30, "v": [4, 6]}]})
    assert features.numbers == {"cart.price": 20}
    assert features.categories == {("cart.kind", "tea")}
    assert list(features.vectors["cart.v"]) == [3, 6]


@pytest.mark.parametrize(
    "keys",
    ["name value", "Key Value", "k v", "question answer", "trait_type value", "name value unit"],
)
def test_a_value_in_a_list_stays_with_its_name(keys):
    rows = [("fabric", "wool", "-"), ("width", 90, "cm"), ("sizes", ["S", "M"], "-")]
    features = read({"specs": [dict(zip(keys.split(), row, strict=False)) for row in rows]})
    pool = f"specs.{keys.split()[1]}"  # which stored models use
    assert features.numbers == {"specs[width]": 90, pool: 90}
    named = {("specs[fabric]", "wool"), ("specs[sizes]", "S"), ("specs[sizes]", "M")}
    assert features.categories >= named | {(pool, "wool")}


def test_a_name_may_be_an_id_and_a_value_an_object():
    features = read({"params": [{"id": 7, "value": {"int_value": 3}}]})
    assert features.numbers["params[7].int_value"] == 3


def test_the_items_of_a_basket_are_only_pooled():
    items = [{"name": "tea", "price": 3}, {"name": "jam", "price": 5, "weight": 1}]
    assert read({"basket": items}).numbers == {"basket.price": 4, "basket.weight": 1}


def test_names_make_nothing_invalid_or_slow():
    assert read({"k" * 1000: [{"name": "n" * 9999, "value": {"a": 1}}]}).numbers
    nested = 1
    for _ in range(15):
        nested = [{"name": "n", "value": nested}]
    assert len(read({"deep": nested}).numbers) == 16


def test_a_path_spelled_in_two_ways_is_pooled_in_any_order():
    members = [("a.b", 1), ("a", {"b": 3})]
    assert read(dict(members)).numbers == read(dict(members[::-1])).numbers == {"a.b": 2}


def test_the_rows_of_a_matrix_keep_their_places():
    assert set(read({"image": [[1, 2], [3, 4]]}).vectors) == {"image.0", "image.1"}


def test_null_in_a_vector_is_a_missing_entry():
    assert read({"v": [1, None]}).vectors["v"] == pytest.approx([1, np.nan], nan_ok=True)


def read_arms(*features, **limits):
    arms = [{"id": index, "features": json} for index, json in enumerate(features)]
    request = parse(DecideRequest, {"arms": arms}, Limits(**limits))
    return FeatureReader(Limits(**limits)).read_arms(request.arms)


def cells(table):
    numbers = zip(table.number_rows, table.number_paths, map(float, table.numbers), strict=True)
    categories = zip(table.category_rows, map(repr, table.categories), strict=True)
    return table.count, set(numbers), set(categories)


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.text(max_size=2)
scalars |= st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.dictionaries(st.sampled_from("abé"), scalars), min_size=1, max_size=9))
def test_arms_read_in_bulk_are_as_if_read_one_by_one(features):
    assert cells(read_arms(*features)) == cells(FeatureTable.of(list(map(read, features))))


@pytest.mark.parametrize(
    ("json", "limits"),
    [
        ({"n": float("nan")}, {}),
        ({"n": 2**64}, {}),
        ({"n": 10**400}, {}),
        ({"s": "\ud800"}, {}),
        ({"\ud800": 1}, {}),
        ({"k" * 1025: 1}, {}),
        ({"s": b"bytes"}, {}),
        ({"a": {"b": 1}}, {"max_nesting": 1}),
        ({"a": 1, "b": 2}, {"max_feature_values": 2}),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_an_arms_features_are_checked_and_counted(json, limits):
    with pytest.raises(BelatedError, match=r"^arms\.1\.features"):
        read_arms({"fine": 1}, json, **limits)
