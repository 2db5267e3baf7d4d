"""Killing a world's daemon over and over."""

import random
import threading

from tests.support.world import kill


class Killer(threading.Thread):
    """Kills the daemon, and now and then its supervisor, at seeded random moments."""

    def __init__(self, world, seed, longest=0.08):
        super().__init__()
        self.world, self.random, self.kills = world, random.Random(seed), 0
        self.longest = longest
        self.enough = threading.Event()

    def run(self):
        while True:
            daemon = self.world.daemon()
            if self.enough.wait(self.random.uniform(0, self.longest)):
                return
            both = self.random.random() < 0.1
            kill(*([daemon.supervisor_pid] if both else []), daemon.pid)
            self.kills += 1

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.enough.set()
        self.join()
