"""A limit on CPU time, for users' regular expressions. Keepers use this, so it imports nothing."""

import _signal  # type: ignore[import-not-found]


class CpuLimit:
    """Raises TimeoutError in its block. Only for the main thread.

    A pattern can backtrack for years while it holds the GIL, and only a signal stops that.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __enter__(self) -> None:
        _signal.signal(_signal.SIGVTALRM, self._expire)
        _signal.setitimer(_signal.ITIMER_VIRTUAL, self._seconds)

    def __exit__(self, *exception: object) -> None:
        _signal.setitimer(_signal.ITIMER_VIRTUAL, 0)

    def _expire(self, *_: object) -> None:
        raise TimeoutError(f"checking took over {self._seconds} s; is a pattern too loose?")
