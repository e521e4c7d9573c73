"""Finds what a site runs, and records it as a Finding."""
