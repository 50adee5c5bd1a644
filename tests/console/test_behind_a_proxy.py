"""Under a path prefix, and with no internet: `page` fails a test that calls another origin."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.reading import look_up, section

PREFIX = "/tools/belated"


@pytest.fixture(scope="module")
def proxied(service):
    """The address of a proxy that strips the prefix, and tells the service nothing of it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(PREFIX):
                self.send_error(404)
                return
            answer = service.client.get(self.path.removeprefix(PREFIX) or "/")
            self.send_response_only(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        server.shutdown()


def test_the_console_works_even_without_the_last_slash(page, service, proxied, name):
    service.decide(name, decision_id=name)
    page.goto(f"{proxied}#/bandits/{name}")
    expect(section(page, "Recent decisions")).to_contain_text(name)
    look_up(page, name)
    expect(section(page, "Ranking")).to_be_visible()


def test_the_docs_call_the_service_under_the_prefix(page, proxied):
    page.goto(f"{proxied}/docs/")
    page.get_by_role("link", name="/healthz").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".request-url")).to_contain_text(f"{proxied}/healthz")
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")


@pytest.mark.parametrize("path", ["/bandits", "/bandits/a/arms", "/readyz?a=1&b=%2F"])
def test_a_trailing_slash_is_redirected_within_the_prefix(proxied, path):
    route, mark, query = path.partition("?")
    answer = httpx.get(f"{proxied}{route}/{mark}{query}", trust_env=False)
    assert answer.status_code == 307
    assert answer.next_request.url == proxied + path
