"""The user's time zone. It is not the daemon's, which is that of whoever happened to start it."""

from collections.abc import Mapping
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from roost.core.errors import Code, RoostError

MACHINE = "/etc/localtime"


def of_client(configured: str | None, environment: Mapping[str, str]) -> str | None:
    """The name to keep for later: `timezone` in config.toml, or else TZ. None is the machine's."""
    name = configured or environment.get("TZ", "").removeprefix(":")
    return name.rpartition("zoneinfo/")[2] if name not in ("", MACHINE) else None


def zone(name: str | None) -> tzinfo:
    if name is None:
        try:
            with open(MACHINE, "rb") as rules:
                return ZoneInfo.from_file(rules)
        except FileNotFoundError:
            return UTC  # as the C library takes it
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise RoostError(
            Code.INVALID_INPUT,
            f"there is no time zone {name}",
            "Name one as in Europe/Berlin. It comes from --timezone, config.toml or else TZ.",
        ) from None
