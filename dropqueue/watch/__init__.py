"""Rescans a list by itself, keeps the history of its sites, and tells people what changed."""

# On a stack, rounds run in this named queue, so that they never mix with jobs that someone else added.
QUEUE_NAME = "watch"
