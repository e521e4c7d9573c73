"""Builds the bundled data from its public sources."""
