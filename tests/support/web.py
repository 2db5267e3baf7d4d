"""`roost web`, started by the installed command."""

from urllib.parse import parse_qs, urlsplit

import httpx2


class Web:
    """`url` signs a browser in, `base` has no token, and `http` sends the token as a Bearer."""

    def __init__(self, world, port=0):
        self.world = world
        self._start(port)

    def _start(self, port):
        self._log = self.world.rig.root / "web.stderr"
        with self._log.open("a") as log:
            self.process = self.world.start("web", "--port", str(port), "--no-open", stderr=log)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self._log.read_text()
        parts = urlsplit(self.url)
        self.port, self.base = parts.port, f"http://{parts.netloc}"
        self.token = parse_qs(parts.query)["token"][0]
        self.http = self.client(Authorization=f"Bearer {self.token}")

    def client(self, **headers):
        how = {"timeout": 60, "trust_env": False, "verify": False}  # certificates are slow to load
        return httpx2.Client(base_url=self.base, headers=headers, **how)

    def at(self, path):
        """The address that signs a browser in, and takes it to this place."""
        return f"{self.base}{path}{'&' if '?' in path else '?'}token={self.token}"

    def restart(self):
        """On the same port, with a new token."""
        self.close()
        self._start(self.port)

    def close(self):
        """It must have had nothing to complain of."""
        self.http.close()
        self.process.terminate()
        self.process.wait()
        self.process.stdout.close()
        assert self._log.read_text() == ""
