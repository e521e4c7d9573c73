"""The options of the monitor's live page."""

from dataclasses import dataclass

from dropqueue.batches.queue import Queue
from dropqueue.cli.options import PORT, Settings, option, together
from dropqueue.drupal.judge.release_store import ReleaseStore
from dropqueue.errors import DropqueueError
from dropqueue.log import log


@dataclass
class LivePage(Settings):
    """Where the monitor serves its page."""

    web_port: int | None
    web_bind: str
    web_hosts: str

    def serve(self, queue: Queue, store: ReleaseStore) -> None:
        if self.web_port is None:
            return
        from dropqueue.http_server import serve
        from dropqueue.web.live import live_app

        app = live_app(queue, store.latest, self.web_hosts.replace(",", " ").split())
        try:
            serve(app, self.web_bind, self.web_port)
        except DropqueueError as error:
            log.info(f"No live page: {error}")  # the queue matters more


page_options = together(
    option("--web-port", type=PORT, help="Serve the live page on this port."),
    option("--web-bind", default="127.0.0.1", metavar="ADDRESS", help="And on this address."),
    option(
        "--web-hosts", default="", metavar="NAMES", help="Host names that it answers to, besides localhost."
    ),
)
