"""The few things that the client waits for, blocking and on asyncio."""

import socket
import time
from collections.abc import Callable


class Blocking:
    async def send(self, link: socket.socket, data: bytes, timeout: float) -> None:
        link.settimeout(timeout)
        link.sendall(data)

    async def receive(self, link: socket.socket, size: int, timeout: float | None) -> bytes:
        link.settimeout(timeout)
        return link.recv(size)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def run(self, work: Callable[[], None]) -> None:
        work()


class Suspending(Blocking):
    """Imports asyncio late, which spares blocking programs its 50 ms."""

    def __init__(self) -> None:
        import asyncio

        self._asyncio = asyncio

    async def send(self, link: socket.socket, data: bytes, timeout: float) -> None:
        link.setblocking(False)
        async with self._asyncio.timeout(timeout):
            await self._asyncio.get_running_loop().sock_sendall(link, data)

    async def receive(self, link: socket.socket, size: int, timeout: float | None) -> bytes:
        async with self._asyncio.timeout(timeout):
            return await self._asyncio.get_running_loop().sock_recv(link, size)

    async def sleep(self, seconds: float) -> None:
        await self._asyncio.sleep(seconds)

    async def run(self, work: Callable[[], None]) -> None:
        await self._asyncio.to_thread(work)
