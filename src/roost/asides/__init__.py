"""Asides."""
