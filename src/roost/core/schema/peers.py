"""The tables of peers."""

TABLES = """
"""
