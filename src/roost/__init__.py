"""Roost runs coding agents as sessions that outlive your terminal, with one inbox."""

__version__ = "0.1.0"
