"""Answering and starting in the page."""

import json
import re

from playwright.sync_api import expect

from roost.inbox.api import AwaitItem
from roost.runs.api import ListRuns
from tests.support.browser import HOSTILE, fits
from tests.support.repo import Repo

SCHEMA = {
    "properties": {
        f"a.{HOSTILE}": {"enum": ["2", "1", HOSTILE]},
        "copies": {"type": "integer", "minimum": 3},
        "token": {"format": "password"},
        **{name: {} for name in ("id", "elements", "action", "reset", "matches")},  # a form's own
    },
}


def answer_to(world, item):
    return world.sdk.call(AwaitItem(item.id)).items[0].answer


def test_an_answer_is_exact_and_clears_everywhere(world, site):
    script = [f"ask first {HOSTILE}", "ask second", f"form {json.dumps(SCHEMA)}"]
    id = world.new("fix", "\n".join(script))["id"]
    first = world.item("fix")
    page, phone = site.open(f"/session/{id}"), site.open(f"/item/{first.id}", phone=True)
    expect(phone.locator(".ask-command")).to_contain_text(HOSTILE[:-6] + r"\x1b[31m\u202e")
    assert fits(phone)

    # This one presses y in the very moment that the next card is drawn.
    page.evaluate("""() => document.getElementById("view").addEventListener("drawn", () => {
        if (document.querySelector(".ask-command")?.textContent !== "second" || window.pressed) return;
        window.pressed = document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "y", bubbles: true}));
    })""")  # noqa: E501
    expect(page.get_by_role("button", name="Allow")).to_be_enabled()
    page.keyboard.press("y")
    expect(phone.locator(".ask")).to_contain_text("Allowed by")
    expect(page.locator(".ask-command")).to_have_text("second")
    second = world.item("fix")
    page.set_viewport_size({"width": 844, "height": 390})
    expect(page.locator("#send")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Deny").click()
    page.get_by_label("Reason").fill("not that")
    page.keyboard.press("Enter")
    assert answer_to(world, second).reason == "not that"

    page.get_by_role("button", name="Fill in").click()
    page.keyboard.press("ArrowUp")  # round to the last
    form = world.item("fix")
    page.get_by_label("copies").fill("1")
    page.reload()
    expect(page.get_by_role("radio").last).to_be_checked()
    expect(page.get_by_role("button", name="Fill in")).to_be_enabled()
    page.get_by_label("token").fill("hunter2")
    page.keyboard.press("Enter")
    expect(page.locator(".ask .error")).to_contain_text("less than the minimum")
    assert "hunter2" not in page.evaluate("JSON.stringify(localStorage)")
    page.get_by_label("copies").fill("4")
    page.keyboard.press("Enter")
    values = {f"a.{HOSTILE}": HOSTILE, "copies": 4, "token": "(secret)"}
    assert answer_to(world, form).values == values
    expect(page.locator(".ask")).to_have_count(0)


def test_a_phone_starts_a_session_from_a_draft_and_a_flow_that_was_trusted(world, site):
    world.ok("config", "set", "agent", "puppet")
    page = site.open("/new", phone=True)
    expect(page.get_by_label("Prompt", exact=True)).to_be_focused()
    page.keyboard.insert_text("say a\nsay b")
    page.get_by_text("More options").tap()
    page.get_by_label("Approvals").select_option("Ask me")
    page.reload()
    expect(page.get_by_label("Approvals")).to_have_value("ask")
    expect(page.get_by_label("Approvals")).to_be_visible()

    eager = Repo.make(world.rig.root / "eager", world.env, {"a": "a"})
    world.ok("config", "set", "worktree", "true")
    page.get_by_label("Project").fill(str(eager.path))
    expect(page.get_by_label("In a worktree")).to_be_checked()
    page.get_by_label("Project").fill("/no/such")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert").filter(has_text="does not exist")).to_be_visible()
    assert fits(page)
    page.get_by_label("Project").fill(str(world.stage))
    world.kill_daemon()
    page.get_by_role("button", name="Start").click()
    expect(page).to_have_url(re.compile("/session/"))
    session = world.until(page.url.split("/")[-1], lambda now: now.session.state == "done")
    assert (session.cwd, world.prompts()) == (str(world.stage), ["say a\nsay b"])

    (flows := world.stage / ".roost/flows").mkdir(parents=True)
    source = "from roost import flow\n@flow\ndef run(agents, task, times: int = 1):\n    return 1\n"
    (flows / "chat.py").write_text(source)
    page.goto("/flow")
    page.get_by_label("Project").fill(str(world.stage))
    page.keyboard.press("Enter")
    page.get_by_role("link", name="untrusted").click()
    page.get_by_label("Times").fill("3")
    page.get_by_role("button", name="Run", exact=True).click()
    page.locator("dialog[open]", has_text="Trust it?").locator("[value=yes]").click()
    expect(page).to_have_url(re.compile("/run/"))
    [run] = world.sdk.call(ListRuns()).runs
    assert (run.workspace, int(run.params["times"])) == (str(world.stage), 3)
