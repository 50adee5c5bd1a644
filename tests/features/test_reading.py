import numpy as np
import pytest

from belated import BelatedError
from belated.domain.limits import Limits
from belated.domain.requests import DecideRequest
from belated.domain.validation import parse
from belated.features.reading import FeatureReader
from belated.features.values import Features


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


def test_a_path_spelled_in_two_ways_is_pooled_in_any_order():
    members = [("a.b", 1), ("a", {"b": 3})]
    assert read(dict(members)).numbers == read(dict(members[::-1])).numbers == {"a.b": 2}


def test_the_rows_of_a_matrix_keep_their_places():
    assert set(read({"image": [[1, 2], [3, 4]]}).vectors) == {"image.0", "image.1"}


def test_null_in_a_vector_is_a_missing_entry():
    assert read({"v": [1, None]}).vectors["v"] == pytest.approx([1, np.nan], nan_ok=True)


def test_an_arms_features_are_checked_and_counted():
    def read(json, **limits):
        request = parse(DecideRequest, {"arms": [{"id": "a", "features": json}]}, Limits(**limits))
        return FeatureReader(Limits(**limits)).read_arms(request.arms)["a"]

    json = {"a": {"b": 1, "c": "x"}}
    assert read(json) == FeatureReader().read(json)
    assert read({"n": True}) != read({"n": 1})
    assert read({"n": None}) == Features()
    for bad, limits in [
        ({"n": float("nan")}, {}),
        (json, {"max_nesting": 1}),
        (json, {"max_feature_values": 2}),
    ]:
        with pytest.raises(BelatedError):
            read(bad, **limits)
