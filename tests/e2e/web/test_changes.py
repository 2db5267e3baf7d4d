"""Reviewing changes in the page."""

import os

from playwright.sync_api import expect

from tests.support.browser import HOSTILE, fits
from tests.support.repo import LINES, Repo, edit

NAME = "z<img src=a onerror=alert(1)>\x1b[31m\u202e"
LATIN = os.fsdecode(b'l"\xe9')


def test_comments_from_a_desk_and_a_phone_go_back_as_one_message(world, site):
    repo = Repo.make(world.work, world.env, {"a.txt": LINES})
    session = world.new("fix", f"shell {edit(9, 'nine')} # {HOSTILE}", "--wait", "--worktree")
    repo.at(session["worktree"]["path"]).write({NAME: HOSTILE, "zz.txt": "row\n" * 1100})
    desk, phone = site.open("/changes/fix"), site.open("/changes/fix", phone=True)

    expect(desk.locator(".diff-title").nth(1)).to_contain_text(r"alert(1)>\x1b[31m\u202e")
    desk.locator(".diff-line", has_text="line 8").locator("i").click()
    expect(desk.get_by_role("dialog")).to_contain_text("a.txt:8")
    for key in ("Escape", "ArrowDown", "Enter"):
        desk.keyboard.press(key)
    desk.keyboard.type("Keep")
    desk.keyboard.press("Control+Enter")
    phone.locator(".diff-line", has_text="{{7*7}}").locator("i").tap()
    phone.get_by_role("textbox").fill(HOSTILE)
    phone.get_by_role("button", name="Comment", exact=True).tap()
    expect(desk.locator(".review-remark")).to_have_count(2)
    assert fits(desk) and fits(phone)

    world.kill_daemon()
    world.answer("fix", "shell seq 2 | cat - a.txt > b; mv b a.txt")
    expect(desk.locator(".diff-line", has_text="nine").locator("i")).to_have_attribute(
        "data-new", "11"
    )
    expect(desk.locator(":focus")).to_have_text("line 9")
    for key in ("ArrowDown", "Enter"):
        desk.keyboard.press(key)
    desk.get_by_role("textbox").fill("Keep this")
    desk.keyboard.press("Control+Enter")
    expect(phone.locator(".diff-removed + .review-remark")).to_contain_text("Keep this")
    phone.get_by_role("button", name="Send 2 comments").tap()
    phone.get_by_role("textbox").fill("Thanks")
    phone.get_by_role("dialog").get_by_role("button", name="Send 2 comments").tap()
    expect(desk.locator(".review-remark")).to_have_count(0)
    world.ok("wait", "fix")
    [message] = world.prompts()[2:]
    assert "a.txt:9 (removed)\n> line 9\n\nKeep this\n\nz<img" in message
    assert message.endswith(f"{HOSTILE}\n\nThanks")

    desk.get_by_role("link", name="Read on").click()
    expect(desk.locator("[data-new='1100']")).to_be_attached()
    expect(desk.locator(".review")).to_be_focused()
    desk.keyboard.press("T")
    expect(desk.get_by_role("link", name="All changes")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        desk.keyboard.press(key)
    expect(desk.get_by_text("Turn 3 changed no file.")).to_be_visible()

    repo.commit({"a.txt": LINES.replace("line 9", "IX")})
    desk.keyboard.press("m")
    desk.keyboard.press("Enter")
    expect(desk.get_by_text("Hand the conflict to the agent?")).to_be_visible()
    desk.locator("dialog [value=yes]").click()
    expect(desk.get_by_text("main conflicts in a.txt")).to_be_visible()
    expect(phone.locator(".diff-added", has_text="<<<<<<<")).to_be_visible()
    world.ok("wait", "fix")
    assert "has left conflicts in:\n\n- a.txt" in world.prompts()[3]


def test_files_are_shown_as_they_were_saved(world, site):
    files = {"bom": "\ufeffa\n", "dos": "a\n", "end": "a", "moved": LINES, "run": "a\n"}
    repo = Repo.make(world.work, world.env, files | {LATIN: b"caf\xe9\n", "zero": b"\0"})
    world.new("fix", "shell mv moved 'm v'; chmod +x run", "--wait")
    repo.write({"bom": "a\n", "dos": "a\r\n", "end": "a\n", LATIN: b"caf\xe8\n", "zero": b"\0\0"})
    page = site.open("/changes/fix")
    expect(page.locator(".diff-title b")).to_have_text(
        ["bom", "dos", "end", r'l"\xe9', "moved → m v", "run", "zero"]
    )
    expect(page.locator(".diff-line:not(.diff-hunk)")).to_have_text(
        [
            *(r"\ufeffa", "a", "a", "a␍", "a", r"\ No newline at end of file", "a"),
            *(r"caf\xe9", r"caf\xe8", "old mode 100644", "new mode 100755"),
            "Binary files a/zero and b/zero differ",
        ]
    )
