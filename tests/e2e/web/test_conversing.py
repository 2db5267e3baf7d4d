import json

from playwright.sync_api import expect

from tests.support import talking
from tests.support.browser import HOSTILE, fits

PASTE = """(field, kind) => {
    const data = new DataTransfer();
    data.items.add(new File([kind], `${kind}.txt`));
    const how = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
    field.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, how));
}"""
FILL_STORAGE = """() => {
    for (let size = 1 << 22; size; size >>= 1) {
        try { localStorage.filler = (localStorage.filler ?? "") + "x".repeat(size); } catch {}
    }
}"""
HIDE = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_a_person_writes_attaches_queues_withdraws_and_sends_once(world, site):
    more, go = world.gate("more"), world.gate("go")
    world.new("s", "say first words\ngate more\nsay , and more\ngate go")
    page = site.open("/session/s")
    field, prose = page.get_by_label("Message", exact=True), page.locator(".said-prose p").first
    prose.dblclick(position={"x": 8, "y": 8})
    more()
    expect(prose).to_have_text("first words, and more")
    assert page.evaluate("String(getSelection())") == "first"

    page.keyboard.press("r")
    keys = page.context.new_cdp_session(page)
    keys.send("Input.imeSetComposition", {"text": "日本", "selectionStart": 2, "selectionEnd": 2})
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    keys.send("Input.insertText", {"text": "日本"})
    page.keyboard.press("Shift+Enter")
    page.keyboard.insert_text("a\nsay one")
    field.evaluate(PASTE, "paste"), field.evaluate(PASTE, "drop")
    picked = {"name": "picked.txt", "mimeType": "text/plain", "buffer": b"x"}
    page.locator("[type=file]").set_input_files(picked)
    expect(page.locator("button.attached")).to_have_count(3)
    page.get_by_label("Detach drop.txt").click()
    page.reload()
    expect(field).to_have_value(text := "日本\na\nsay one")
    expect(page.locator("button.attached")).to_have_count(2)
    assert not world.inspect("s").queue

    for side in ("before", "after"):
        (world.points / f"session.send.{side}-commit").touch()
    field.press("Enter"), field.press("Enter")
    expect(field).to_have_value("")
    field.fill("second thoughts"), field.press("Enter")
    expect(page.locator(".queue li span")).to_have_text(["日本 a say one", "second thoughts"])
    expect(page.get_by_role("button", name="Steer")).to_be_visible()
    expect(field).to_have_value("")
    page.route("**/session.withdraw", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_role("button", name="Withdraw").last.click()
    expect(field).to_have_value("second thoughts")

    page.evaluate(HIDE, True)
    go()
    expect(page.locator(".said-end")).to_have_count(2)
    [_, said] = world.events("s", "user")
    assert said.text == text
    assert sorted(one.name for one in said.attachments) == ["paste.txt", "picked.txt"]
    expect(page.locator("#list .row.unseen")).to_have_count(1)
    page.evaluate(HIDE, False)
    expect(page.locator("#list .row.unseen")).to_have_count(0)


def test_a_call_that_is_being_read_stays_open_when_it_is_gathered_with_others(world, site):
    more = world.gate("more")
    first, *rest = (talking.call(f"c{n}", "true", f"output {n}") for n in range(4))
    world.new("s", "\n".join([first, "gate more", *rest]))
    page = site.open("/session/s")
    page.locator(".said-call.done > summary").click()
    more()
    expect(page.locator(".said-calls .said-call pre").first).to_be_visible()


def test_a_long_hostile_conversation_is_read_on_a_phone(world, site):
    world.new("s", talking.numbered(200), "--wait")
    hit = next(one.seq for one in world.events("s", "text") if one.text == "Paragraph 20.\n")
    links = talking.write(f"\n[a](https://a.invalid/x) [b]({site.web.base}/api/x)")
    world.answer("s", f"{talking.everything(HOSTILE + 'w' * 200)}\n{links}")
    page = site.open("/session/s", phone=True)
    expect(page.locator(".said-end").last).to_be_in_viewport()
    page.locator(".said-call summary").last.tap()
    for field in ("step", "thought", "command", "output", "prose"):
        expect(page.locator(".talk")).to_contain_text(f"{field} \"'><img src=//evil.invalid/a")
    assert fits(page) and "\u202e" not in page.content()
    expect(page.locator(".talk :is(img, script, .address[href])")).to_have_count(0)
    for name, opens in (("https://a.invalid/x", True), (f"{site.web.base}/api/x", False)):
        (link := page.locator("a.address", has_text=name)).focus()
        assert link.get_attribute("href") == (name if opens else None)

    first = page.locator(f"#{page.locator('.said-prose').first.get_attribute('id')}")
    before = page.locator(".said").count()
    page.get_by_role("link", name="Earlier").tap()
    expect(page.locator(".said")).not_to_have_count(before)
    expect(first).to_be_in_viewport()

    page.goto(f"/session/s?seq={hit}")
    expect(page.locator(".said-marked")).to_have_text("Paragraph 20.")
    expect(page.locator(".said-marked")).to_be_in_viewport()
    page.evaluate(FILL_STORAGE)
    (field := page.get_by_label("Message", exact=True)).fill("say one")
    page.get_by_text("storage is full").tap()
    field.press("Enter")
    expect(field).to_have_value("say one\n")
    page.get_by_role("button", name="Send").tap()
    expect(page.locator(".said-prose").last).to_have_text("one")
    expect(page.locator(".said-end").last).to_be_in_viewport()
    expect(page.locator("#latest")).to_be_hidden()

    world.ok("stop", "s")
    page.locator("#resume").tap()
    expect(page.locator(".halted")).to_have_count(0)


def test_a_real_subagent_has_its_calls_inside_and_a_side_question_is_answered_beside(
    world, rig, site
):
    rig.install("claude")
    task = {"description": "survey", "prompt": "run: echo inner", "run_in_background": False}
    script = f"tool: Agent {json.dumps(task)}\nslow: 600"
    world.new("s", script, "--approvals", "all", agent="claude")
    page = site.open("/session/s")
    page.locator(".said-subagent.done > summary", has_text="survey").click()
    expect(page.locator(".said-subagent .said-call")).to_contain_text("echo inner")
    page.keyboard.press("s")
    page.keyboard.type("say: **beside**\n")
    expect(page.locator("#aside strong")).to_have_text("beside")
    with page.expect_request("**/aside"):
        page.keyboard.type("slow: 600\n")  # still unanswered when the server stops
    page.reload()
    expect(page.locator("#aside .answers > *")).to_have_text(
        ["say: **beside**", "beside", "slow: 600", "Asking…"]
    )
    page.get_by_label("Message", exact=True).fill("turn left"), page.keyboard.press("Control+s")
    expect(page.locator(".queue small")).to_have_text("steering")
    page.keyboard.press("Escape"), page.keyboard.press("x")
    expect(page.locator(".said-end").first).to_contain_text("Interrupted")
