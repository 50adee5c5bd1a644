"""What a reader does with the console."""

import json
import os
import re
import subprocess

from playwright.sync_api import expect


def section(page, title):
    return page.get_by_role("region", name=title, exact=True)


def open_bandit(page, service, name):
    page.goto(f"{service.url}/#/bandits/{name}")
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    expect(page.get_by_text("Loading…")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert not re.search(r"undefined|NaN|Infinity|\bnull\b|\[object", page.content())


def look_up(page, text):
    page.get_by_label("Decision id or subject").fill(text)
    page.get_by_role("button", name="Look up").click()
    expect(page).to_have_title(re.compile(re.escape(text.strip())))
    return page.get_by_role("main")


def rows(part):
    """The text of each cell of its tables."""
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    expect(part.locator("tbody tr").first).to_be_visible()
    found = part.locator("tbody tr").evaluate_all(cells)
    return [[" ".join(cell.split()) for cell in row] for row in found]


def come_back(page):
    """Returning to the tab refreshes it at once."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def run_curl(page, step, **variables):
    command = section(page, "Getting started").locator("pre").nth(step).inner_text()
    environment = os.environ | {"no_proxy": "*"} | variables
    return json.loads(subprocess.check_output(command, shell=True, env=environment))


def assert_fits(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    cut_off = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"
    assert page.locator(".card, td, .name").evaluate_all(cut_off) == []
