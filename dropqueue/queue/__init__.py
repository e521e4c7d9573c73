"""The three lists in Redis. lua/common.lua maps every key."""

from dropqueue.queue.connection import RedisAway

__all__ = ["RedisAway"]
