"""The full client: whatever needs the user's own stdin, files or terminal, or has to retry.

It reaches the daemon only through operations, as the SDK does.
"""
