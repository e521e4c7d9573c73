"""The functions that the benchmarks give to dropqueue and to its peers."""

import socket
import time


def nothing(job: str) -> str:
    return job


def ring(port: str) -> None:
    """Tells the benchmark when the job started."""
    socket.socket(type=socket.SOCK_DGRAM).sendto(repr(time.monotonic()).encode(), ("127.0.0.1", int(port)))
