"""Testing flows."""
