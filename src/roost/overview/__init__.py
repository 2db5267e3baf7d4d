"""All sessions and runs at once, for the TUI and the page: as they stand, and as they change."""
