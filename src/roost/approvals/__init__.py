"""Answering for a person, as far as they have allowed."""
