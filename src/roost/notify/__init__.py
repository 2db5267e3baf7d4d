"""Telling a person, outside Roost, that something needs them."""
