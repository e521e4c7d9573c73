"""What the tests of processes share."""

import gc
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.measuring import until as until
from dropqueue.errors import DropqueueError

ROOT = Path(__file__).parents[2]
DROPQUEUE = (sys.executable, "-m", "dropqueue")


def cpu_seconds(call):
    """For checks that time grows in line with the input. Our own errors are fair answers."""
    gc.disable()  # a collection's cost depends on what other tests have left behind
    try:
        start = time.thread_time()
        with suppress(DropqueueError):
            call()
        return time.thread_time() - start
    finally:
        gc.enable()


def run(*command, status=0, env=None, **options):
    done = subprocess.run(
        list(map(os.fsdecode, command)),
        capture_output=True,
        text=True,
        timeout=options.pop("timeout", 300),
        env={**os.environ, **(env or {})},
        **options,
    )
    assert status in (None, done.returncode), f"{command}: {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def dropqueue(*arguments, **options):
    return run(*DROPQUEUE, *arguments, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def report(*arguments):
    return json_lines(dropqueue("report", "--format", "jsonl", *arguments).stdout)


def executable(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


class Process(subprocess.Popen):
    """Its output and its log go to one file."""

    def __init__(self, command, log_path, env=None):
        self.log_path = log_path
        with log_path.open("wb") as log:
            super().__init__(
                list(map(str, command)), stdout=log, stderr=log, env={**os.environ, **(env or {})}
            )

    @property
    def log(self):
        return self.log_path.read_text()


@contextmanager
def working(worker):
    """Run a Worker in a thread."""
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        yield worker
    finally:
        worker.stop(0)
        thread.join()


class LossyProxy:
    """Stands before Redis, and hangs up in place of a reply when `lose(request, reply)` says so."""

    def __init__(self, port, lose):
        self.lost = 0
        self._port, self._lose = port, lose
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        asked = bytearray()

        def forward():
            with suppress(OSError):
                while data := client.recv(1 << 16):
                    asked.extend(data)
                    server.sendall(data)
                server.shutdown(socket.SHUT_RDWR)

        with client, socket.create_connection(("127.0.0.1", self._port)) as server, suppress(OSError):
            threading.Thread(target=forward, daemon=True).start()
            while reply := server.recv(1 << 16):
                request = bytes(asked)
                asked.clear()
                if self._lose(request, reply):
                    self.lost += 1
                    client.shutdown(socket.SHUT_RDWR)
                    break
                client.sendall(reply)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
