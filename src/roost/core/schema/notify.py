"""The tables of notify."""

TABLES = ""
