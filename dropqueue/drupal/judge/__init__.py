"""Judges a Finding against release data, and keeps that data fresh."""
