"""A module for each view. Its `show(page)` yields the view's HTML, again on each change."""
