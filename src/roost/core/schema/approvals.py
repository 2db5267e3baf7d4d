"""The tables of approvals."""

TABLES = ""
