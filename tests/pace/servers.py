"""Servers that count their load."""

import asyncio

from demo import pages
from demo.server import Response, Server

VERSION = "10.3.6"


def names(server, count, prefix="site"):
    return [f"http://{prefix}{number}.test:{server.port}/" for number in range(count)]


def drupal(request):
    return pages.drupal(VERSION, "/", request.path[1:], 2000)


class Multisite(Server):
    """Each reply takes `seconds`, or lasts until `gate` is set. Beyond `most` at once it refuses."""

    def __init__(self, seconds=0.01, most=10_000, gate=None, answer=drupal, refusal=503):
        self.now = self.peak = self.refused = 0

        def handle(request):
            if self.now >= most:
                self.refused += 1
                return Response(refusal, b"Busy")
            self.now += 1
            self.peak = max(self.peak, self.now)

            async def reply(reader, writer):
                await asyncio.sleep(seconds)
                while gate and not gate.is_set():
                    await asyncio.sleep(0.01)
                self.now -= 1
                page = answer(request)
                writer.write(page.head(f"Connection: close\r\nContent-Length: {len(page.body)}") + page.body)
                await writer.drain()

            return reply

        super().__init__(handle)
