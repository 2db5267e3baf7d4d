"""What is left to replay of an earlier execution. Pure."""

from collections import OrderedDict

from roost.runs.protocol import Recorded, following


class Record:
    def __init__(self, steps: list[Recorded]) -> None:
        self._keys = {step.key for step in steps}
        self._unasked = {step.key: step for step in steps}
        self._ungiven = OrderedDict((step.key, step) for step in steps if step.outcome)

    def __bool__(self) -> bool:
        return bool(self._unasked or self._ungiven)

    def had(self, key: str) -> bool:
        return key in self._keys

    def ask(self, key: str) -> Recorded | None:
        return self._unasked.pop(key, None)

    def due(self) -> Recorded:
        """The step that a flow which has nothing else to do must be waiting for."""
        return next(iter((self._ungiven or self._unasked).values()))

    def give(self, key: str) -> None:
        del self._ungiven[key]

    def forget(self, key: str) -> list[str]:
        """Drop a step and those that come after it. Returns their keys."""
        keys = list(filter(following([key]), {key: None} | self._unasked | self._ungiven))
        for one in keys:
            self._unasked.pop(one, None)
            self._ungiven.pop(one, None)
        return keys
