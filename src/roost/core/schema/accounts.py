"""The tables of accounts."""

TABLES = ""
