"""The memory that all visits of a process share for large bodies.

A limit that real pages fit in, times 200 visits, is more than a worker may take. So every body may have
SMALL_BODY, and one that outgrows it waits for a part of SHARED to hold the rest.
"""

import contextlib
import functools
import threading

SMALL_BODY = 128 * 1024
SHARED = 24 * 1024 * 1024
_M_MMAP_THRESHOLD = -3  # from glibc's malloc.h


class Share:
    """What one visit holds. It counts until the visit ends, as the caller keeps the page that long."""

    _free = SHARED
    _freed = threading.Condition()

    def __init__(self) -> None:
        self.size = 0

    def grow(self, size: int, seconds: float) -> bool:
        """Take `size` more bytes, waiting at most `seconds` for them."""
        _give_back_large_blocks()
        size = min(size, SHARED)
        with self._freed:
            # Holders do not wait, or they could all be waiting for each other.
            if not self._freed.wait_for(lambda: Share._free >= size, 0 if self.size else seconds):
                return False
            Share._free -= size
            self.size += size
            return True

    def shrink_to(self, size: int) -> None:
        if size < self.size:
            with self._freed:
                Share._free += self.size - size
                self.size = size
                self._freed.notify_all()


@functools.cache
def _give_back_large_blocks() -> None:
    """Once glibc has freed a large block it keeps the next ones, in each of up to eight heaps a core.

    A fixed threshold turns that off. Other C libraries may lack the call.
    """
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2 * SMALL_BODY)
