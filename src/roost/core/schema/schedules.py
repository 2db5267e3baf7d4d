"""The tables of schedules."""

TABLES = ""
