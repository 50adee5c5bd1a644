"""A release's routes and fields are still there."""

from tests.promises.releases import every_release, read_json


def routes_and_fields(document):
    def names(node, path):
        if isinstance(node, list):
            for each in node:
                yield from names(each, path)
        elif isinstance(node, dict):
            if "$ref" in node:
                yield from names(
                    document["components"]["schemas"][node["$ref"].split("/")[-1]], path
                )
            if "in" in node:
                yield f"{path} {node['name']}"
            for name, field in node.get("properties", {}).items():
                yield f"{path} {name}"
                yield from names(field, f"{path} {name}")
            yield from names(
                [v for k, v in node.items() if k not in ("properties", "examples")], path
            )

    found = set()
    for route, methods in document["paths"].items():
        for method, operation in methods.items():
            found.add(called := f"{method.upper()} {route}")
            for part in ("parameters", "requestBody", "responses"):
                found.update(names(operation.get(part), f"{called} {part}"))
    return found


@every_release
def test_no_route_or_field_is_gone(release, service):
    promised = routes_and_fields(read_json(release / "openapi.json"))
    assert {
        "POST /decide requestBody arms features",
        "POST /decide responses ranking estimate",
        "GET /bandits/{name} parameters name",
    } <= promised
    assert promised - routes_and_fields(service.call("GET", "/openapi.json")) == set()
