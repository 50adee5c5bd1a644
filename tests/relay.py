"""A proxy in front of a service, which loses or replaces its first answers."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

LOST = "lost"


@contextmanager
def relay(service, faults=(), retry_after=None):
    """Passes every call on. Yields its URL, and the answers that the service has given.

    Each fault is `LOST`, or a status that is sent with a page of HTML in place of the answer.
    """
    faults, answers = list(faults), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {"Content-Type": self.headers["Content-Type"]}
            answer = service.client.post(self.path, content=body, headers=headers)
            answers.append(answer.json())
            if not faults:
                self.reply(answer.status_code, answer.headers["Content-Type"], answer.content)
            elif (fault := faults.pop(0)) != LOST:
                self.reply(fault, "text/html", b"<h1>A proxy's page</h1>")

        def reply(self, status, content_type, content):
            self.send_response_only(status)
            self.send_header("Content-Type", content_type)
            if retry_after is not None:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", answers
        finally:
            server.shutdown()
