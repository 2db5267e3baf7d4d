"""`roost web`: mission control in a browser, and the operations over HTTP."""
