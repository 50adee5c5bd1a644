from playwright.sync_api import expect

from tests import lift_traffic
from tests.console.reading import assert_fits, open_bandit, section


def test_it_shows_what_the_route_says(page, service, name):
    lift_traffic.send(service, name)
    open_bandit(page, service, name)
    lift = service.call("GET", f"/bandits/{name}/lift")
    shown = section(page, "Lift over the control group")
    expect(shown).to_contain_text(lift["headline"])
    expect(shown.get_by_role("listitem")).to_have_text(lift["details"])
    expect(shown.locator("svg")).to_contain_text(f"+{lift['percent']['interval'][0]:.0f}%")
    assert_fits(page, 320)
