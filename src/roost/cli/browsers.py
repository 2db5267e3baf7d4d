"""Showing an address in the person's browser."""

import os
import subprocess
import sys


def show(url: str) -> None:
    """Only in one that they can see: Python would otherwise start lynx. `ps` shows the address."""
    named = {name for name, value in os.environ.items() if value}
    desktop = sys.platform == "darwin" and "SSH_CONNECTION" not in named
    if desktop or named & {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"}:
        subprocess.Popen(  # apart, since $BROWSER may not return until it is closed
            [sys.executable, "-I", "-m", "webbrowser", url],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
