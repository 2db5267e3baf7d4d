"""One module for each view of `roost.ui.places`, whose class `View` is its pane."""
