"""Profiles, with this test for the flow."""

import subprocess
import sys

import msgspec

from roost.flows import profiling
from roost.runs.api import Span
from roost.runs.protocol import Brief
from tests.support.world import relax


def brief(directory, *profile):
    about = {"run": "r", "path": __file__, "places": [], "task": "", "params": {}}
    return Brief(**about, profile=list(profile), directory=str(directory))


def saved(directory):
    rows = (row for path in directory.glob("*.jsonl") for row in path.read_text().split("\n")[:-1])
    spans = (msgspec.json.decode(row, type=Span) for row in rows)
    return {span.name: span for span in spans}


def until_saved(directory, name):
    while name not in saved(directory):
        relax()


def test_calls_and_programs_are_saved_as_they_go_with_no_daemon(tmp_path, monkeypatch):
    monkeypatch.setenv("ROOST_HOME", str(tmp_path / "home"))
    with profiling.profiled(brief(tmp_path, "flow", "programs")):
        command = ["sh", "-c", "cat; : hunter2"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env={"TOKEN": "hunter2"}):
            until_saved(tmp_path, "cat")
            until_saved(tmp_path, "until_saved")
            assert saved(tmp_path)["cat"].ended is None
    spans = saved(tmp_path)
    test, inner = spans[sys._getframe().f_code.co_name], spans["until_saved"]
    assert (test.owner, inner.parent) == ("MainThread", test.id)
    assert "Path.glob" not in spans
    assert (spans["cat"].owner, spans["cat"].parent) == ("flow", spans["sh"].id)
    assert spans["cat"].began < spans["cat"].ended
    assert spans["cat"].facts["peak_rss"] > 0
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("*.jsonl"))
    assert not (tmp_path / "home" / "roost.db").exists()


def test_a_full_profile_says_so_and_grows_no_more(tmp_path, monkeypatch):
    monkeypatch.setattr(profiling, "MAX_BYTES", 100)
    with profiling.profiled(brief(tmp_path, "flow")):
        until_saved(tmp_path, "the profile is full")
    before = saved(tmp_path).keys()
    with profiling.profiled(brief(tmp_path, "flow")):
        pass
    assert saved(tmp_path).keys() == before
