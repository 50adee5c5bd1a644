import json
from pathlib import Path

from deploy.grafana import build


def test_the_committed_json_is_current():
    committed = {path: path.read_text() for path in build.FOLDER.iterdir()}
    assert committed == build.files(), "run make dashboards"


def test_links_to_the_other_dashboards_are_not_hidden_in_a_menu():
    files = Path(build.__file__).with_name("dashboards").glob("*.json")
    links = [link for file in files for link in json.loads(file.read_text())["links"]]
    assert links
    assert not any("placement" in link for link in links)
