"""Runs and work, in the page."""

from playwright.sync_api import expect

from roost.core.style import safe
from roost.teamwork.work import api
from tests.support.browser import HOSTILE, PHONE, fits
from tests.support.goings_on import busy_run, in_doubt, stalled_work


def press(page, label):
    page.locator("#view").get_by_role("button", name=label).first.click()


def fill(page, **entries):
    for name, entry in entries.items():
        page.locator(f"dialog[open] [name='{name}']").fill(entry)
    page.keyboard.press("Control+Enter")
    expect(page.locator("dialog[open]")).to_have_count(0)


def test_a_run_is_followed_and_steered_on_a_phone(site, world, flows):
    view = (page := site.open("/runs", phone=True)).locator("#view")
    expect(view).to_contain_text("A flow drives agents")
    run = busy_run(flows, HOSTILE)
    view.get_by_role("link", name="f-1").click()
    expect(view.locator("#asks")).to_contain_text("Shall I go on?")
    expect(view.locator(".wire-label")).to_have_text(["×1", "×1"])
    expect(view.locator("#run-Calls")).to_contain_text("polish")
    for tab, shown in (("Output", safe(HOSTILE)), ("Board", safe(HOSTILE))):
        view.get_by_role("link", name=tab).click()
        expect(view.locator(f"#tab-{tab.lower()}")).to_contain_text(shown)
        assert fits(page)
    press(page, "Claim")
    expect(view).to_contain_text("yours")
    press(page, "Edit")
    fill(page, value="mended")
    expect(view).to_contain_text("by the user")
    press(page, "Say")
    fill(page, text="go")
    expect(view.locator("#asks")).to_have_count(0)
    view.get_by_role("link", name="Timeline").click()
    expect(view.locator(".lanes rect.working")).to_have_count(1)
    assert fits(page)

    flows.working()
    world.ok("runs", "stop", run)
    world.run("runs", "resume", run, "--budget", "duration=0.001s")
    assert flows.over().how == "budget"
    press(page, "Raise the budget")
    fill(page, **{"budget.duration": "2h"})
    view.get_by_role("link", name="Overview").click()
    expect(view).to_contain_text("of 2h")
    expect(view.locator(".node.working")).to_contain_text("b is working")


def test_a_work_is_settled_by_keyboard_and_stays_usable_with_a_thousand_tasks(site, world):
    work = stalled_work(world, HOSTILE)
    view = (page := site.open(f"/work/{work}")).locator("#view")
    expect(view.locator("#stalls")).to_contain_text("Which dialect?")
    press(page, "Answer")
    fill(page, text="say Postgres")
    press(page, "Dealt with")
    expect(view.locator("#stalls")).not_to_contain_text("Which dialect?")
    for field in ("Parse", "Did", "See"):
        expect(view.locator("aside")).to_contain_text(f"{field} {safe(HOSTILE)}")
    assert fits(page)
    expect(view.locator("aside [data-guard]:not([aria-disabled])")).to_be_visible()
    page.keyboard.press("y")
    expect(view.locator("#stalls")).to_have_count(0)
    view.locator(".node").first.focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    press(page, "Retry")
    expect(view.locator(".work-legend")).to_contain_text("3 ready")
    page.keyboard.press("+")
    fill(page, title="Announce", after="4,5")
    expect(view.locator(f"[id='{work}-6']")).to_contain_text("after 4, 5")
    in_doubt(world, work)
    view.get_by_role("link", name="Settle #7").click()
    press(page, "Make it ready again")
    expect(view.locator(".work-legend")).to_contain_text("4 ready")

    world.sdk.call(api.AddBatch(work, [api.NewTask(f"Chore {number}") for number in range(993)]))
    page.goto(f"/work/{work}?task={work}-1000")
    expect(view.locator(".node")).to_have_count(1000)
    page.set_viewport_size(PHONE["viewport"])
    expect(view.locator(".beside")).to_have_count(0)
    expect(view.locator(".node[aria-current]")).to_be_in_viewport()
    assert view.locator("#graph").evaluate("graph => graph.scrollWidth <= graph.clientWidth")
