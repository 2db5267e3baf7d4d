"""The installed command in a real terminal of 80x24."""

import shutil
import subprocess
import time

import pytest

from tests.support.pilot import HOSTILE, INERT, PATIENCE

MODES = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{wrap_flag}"


class Window:
    def __init__(self, world):
        self.world = world
        self.tmux("new", "-d", "-x", "80", "-y", "24", "env PS1='$ ' sh")

    def tmux(self, *argv):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.world.home.runtime}/tmux", *argv]
        env = self.world.env | {"LANG": "C.UTF-8"}
        return subprocess.check_output(argv, env=env, cwd=self.world.work, text=True)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def facts(self, which):
        return self.tmux("display", "-p", which).strip()

    def sees(self, *texts):
        self.until(lambda screen: all(text in screen for text in texts))

    def until(self, holds):
        """tmux tells nobody when its screen changes."""
        deadline = time.monotonic() + PATIENCE
        while not holds(screen := self.tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)


def test_a_day_in_a_real_terminal_leaves_it_as_it_was(world):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    world.new("fix", f"ask {HOSTILE}\x1b]2;owned\x07")
    world.item("fix")
    world.program("shell", "env", "PS1=inner> ", "sh")
    window = Window(world)
    window.tmux("select-pane", "-T", "mine")
    before = window.facts(MODES)
    window.press("was=$(stty -g); roost; echo left $? $(test $was = $(stty -g) && echo whole)")
    window.press("Enter")
    window.sees("Needs you 1", INERT, "shell")
    assert window.facts("#{pane_title}") == "(1) Roost"

    window.press("j", "Enter")
    window.sees("inner>", "comes back", "enter Attach  S Stop")
    world.ok("session", "input", "shell", r"printf 'pushed\342\200\256%s\n' here", "--enter")
    window.sees("pushed", "here", "comes back")
    window.press("Enter")
    window.until(lambda screen: "inner>" in screen and "comes back" not in screen)
    window.press("echo typed $((6 * 7))", "Enter")
    window.sees("typed 42")
    window.press("C-]")
    window.sees("typed 42", "comes back", "? Keys")

    window.press("n")
    window.sees("Allow", INERT)
    window.press("r", "quit just now")  # at once, and each of these letters is a key too
    window.sees("quit just now")
    world.kill_daemon()
    world.ok("approve", "fix")
    window.sees("quit just now", "allow_once")
    window.press("C-c")
    window.sees("left 0 whole")
    assert (window.facts(MODES), window.facts("#{pane_title}")) == (before, "mine")

    window.press("roost; echo left $? again", "Enter")
    window.sees("Done 1")
    window.press("j", "Enter")
    window.sees("quit just now")
    window.press("q")
    window.sees("left 0 again")


def test_without_a_terminal_it_prints_help_and_an_agent_is_refused(world):
    assert world.out().startswith("Usage: roost")
    assert world.processes() == []
    child = world.terminal(env={"ROOST_SESSION": world.new("fix")["id"]})
    child.expect("error: the TUI is for a person")
    assert child.wait() == 1
