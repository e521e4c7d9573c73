"""The queue in Redis. No other package talks to Redis; lua/common.lua maps every key."""

from dropqueue.queue.connection import RedisAway
from dropqueue.queue.jobs import Queue

__all__ = ["Queue", "RedisAway"]
