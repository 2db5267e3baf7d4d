"""The tables of usage."""

TABLES = ""
