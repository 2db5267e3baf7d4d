"""Prompts that recur."""
