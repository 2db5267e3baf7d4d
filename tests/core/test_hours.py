from datetime import datetime
from pathlib import Path

import pytest

from roost.core import config, hours, zones
from roost.core.errors import RoostError
from roost.settings import api
from roost.settings.handlers import Settings


def at(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("stretch", "now", "opens"),
    [
        ("08:00-22:00", "2027-01-04T21:59:59+01:00", "2027-01-04T21:59:59+01:00"),
        ("08:00-22:00", "2027-01-04T22:00+01:00", "2027-01-05T08:00+01:00"),
        ("22-6", "2027-01-04T05:59+01:00", "2027-01-04T05:59+01:00"),
        ("22-6", "2027-01-04T06:00:30+01:00", "2027-01-04T22:00+01:00"),
        ("00:00-24:00", "2027-01-04T23:59+01:00", "2027-01-04T23:59+01:00"),
        ("08:00-22:00", "2027-03-27T23:00+01:00", "2027-03-28T08:00+02:00"),
        ("02:30-09:00", "2027-03-28T01:00+01:00", "2027-03-28T03:00+02:00"),  # its start is skipped
        ("02:10-02:50", "2027-03-28T01:00+01:00", "2027-03-29T02:10+02:00"),  # all of it is
        ("02:10-02:50", "2027-10-31T02:55+02:00", "2027-10-31T02:10+01:00"),  # it comes twice
    ],
)
def test_hours_follow_the_clock_on_the_wall(stretch: str, now: str, opens: str) -> None:
    zone = "Europe/Berlin"
    assert hours.parse(stretch).next_inside(at(now), zones.zone(zone)) == at(opens)
    settings = config.Config(timezone=zone, notify=config.NotifyConfig(hours=stretch))
    assert settings.after_hours(at(now)) == (now != opens)
    assert not config.Config(timezone=zone).after_hours(at(now))


@pytest.mark.parametrize("text", ["", "8", "8-25", "8:60-9", "8-24:30", "9-9", "8am-5pm"])
def test_what_is_no_stretch_of_the_day_is_refused(text: str) -> None:
    with pytest.raises(RoostError, match=repr(text)):
        hours.parse(text)


def test_a_setting_takes_the_type_that_config_gives_it(tmp_path: Path) -> None:
    settings = Settings(path := str(tmp_path / "config.toml"), lambda: None)
    given = {
        "cap": "2.5",
        "presets.p.agent": "demo",
        "presets.p.cap": "3",
        "presets.p.fast": "False",
        "presets.p.model": "4",
        "agents.a.command": '["a", "b"]',
        "agents.a.env.plan": "true",
        "projects.p.check": "[ -e Makefile ]",
    }
    for key, value in given.items():
        settings.set(api.Set(key, value), None)  # type: ignore[arg-type]
    found = config.load(path)
    assert (found.cap, found.projects["p"].check) == (2.5, "[ -e Makefile ]")
    assert found.presets["p"] == config.Preset(agent="demo", cap=3, fast=False, model="4")
    assert found.agents["a"] == config.AgentConfig(command=["a", "b"], env={"plan": "true"})
    for key, why in {
        "timezone": "no time zone x",
        "notify.hours": "08:00",
        "cap": "be .x.",
    }.items():
        with pytest.raises(RoostError, match=why):
            settings.set(api.Set(key, "x"), None)  # type: ignore[arg-type]
