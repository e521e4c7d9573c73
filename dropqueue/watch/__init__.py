"""Rescans a list by itself, keeps the history of its sites, and tells people what changed."""
