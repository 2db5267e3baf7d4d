"""`roost`: mission control in a terminal. It draws what `roost.ui` gives it."""
