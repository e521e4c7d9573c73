"""Runs in a container, in place of the feeds and a webhook. It serves files, and prints what is posted."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name, body = self.path[1:].partition("?")[0], b""
        if name == "hook":
            print(sent.decode(), flush=True)
        else:
            body = Path("/feeds", name).read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


if __name__ == "__main__":
    ThreadingHTTPServer(("", 8000), Handler).serve_forever()
