"""Serves an app from background threads, logging nothing."""

import logging
import threading
from contextlib import suppress
from typing import Any

from flask import Flask
from waitress.server import create_server

from dropqueue.errors import DropqueueError


class WebServer:
    """Serves from the moment it is made. `port` tells which port was taken where 0 was asked for."""

    _server: Any

    def __init__(self, app: Flask, host: str, port: int) -> None:
        logging.getLogger("waitress").setLevel(logging.CRITICAL)
        try:
            self._server = create_server(
                app, host=host, port=port, threads=8, ident="dropqueue", max_request_body_size=1 << 20
            )
        except (OSError, ValueError) as error:
            raise DropqueueError(f"cannot listen on {host}:{port}: {error}") from None
        listening = getattr(self._server, "effective_listen", None)  # a name may have several addresses
        self.port = int(listening[0][1] if listening else self._server.effective_port)
        threading.Thread(target=self._run, name="web", daemon=True).start()

    def _run(self) -> None:
        with suppress(OSError):  # raised when `close` closes the sockets that it waits on
            self._server.run()

    def close(self) -> None:
        self._server.task_dispatcher.shutdown(timeout=1)
        self._server.close()


def serve(app: Flask, host: str, port: int) -> WebServer:
    return WebServer(app, host, port)
