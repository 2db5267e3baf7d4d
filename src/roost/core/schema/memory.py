"""The tables of memory."""

TABLES = """
"""
