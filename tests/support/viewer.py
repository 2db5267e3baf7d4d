"""A person's terminal window, with `roost attach` running in it."""

import os
import select

from pyghostty import Terminal

DETACH = b"\x1d"


class Viewer:
    """It answers queries, as a real terminal does."""

    def __init__(self, world, name, *flags, size=(80, 24), env=None):
        how = {"encoding": None, "dimensions": size[::-1], "env": env}
        self.child = world.terminal("attach", name, *flags, **how)
        self.window = Terminal(*size, fg=(1, 2, 3), bg=(250, 251, 252))
        self.window.on_reply(self.type)
        self.received = bytearray()

    def type(self, keys):
        data = keys.encode() if isinstance(keys, str) else keys
        while data:
            data = data[os.write(self.child.child_fd, data) :]

    def read(self):
        """False once the command has ended."""
        assert select.select([self.child.child_fd], [], [], 60)[0], self.window.text()
        try:
            data = os.read(self.child.child_fd, 1 << 16)
        except OSError:
            return False
        self.received += data
        self.window.feed(data)
        return bool(data)

    def until(self, holds):
        while not holds():
            assert self.read(), self.window.text()
        return self

    def sees(self, text):
        return self.until(lambda: text in self.window.text())

    def resize(self, cols, rows):
        self.window.resize(cols, rows)
        self.child.setwinsize(rows, cols)

    def ended(self):
        """The command's exit status."""
        while self.read():
            pass
        return self.child.wait()

    def detach(self, key=DETACH):
        self.type(key)
        self.sees("[detached from")
        assert self.child.wait() == 0
