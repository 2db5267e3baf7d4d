"""The page's list, keys and palette, and how it is kept current."""

import random
import signal

from playwright.sync_api import expect

from tests.support.browser import HOSTILE, fits


def names(page, group):
    return page.get_by_role("region", name=group).locator(".row b")


def test_triage_by_keyboard_alone_through_restarts_of_the_daemon_and_the_server(site, world):
    page = site.open()
    expect(page.locator("#view")).to_contain_text("Welcome to Roost")
    expect(page.locator("#list")).to_contain_text("No sessions yet")

    first = world.new("first", "ask make")
    world.item("first")
    second = world.new("second", "ask deploy")
    world.new("busy", f"{HOSTILE}\nsay x\nhold")
    expect(names(page, "Needs you")).to_have_text(["first", "second"])
    expect(page.get_by_role("region", name="Working")).to_contain_text("<script>alert(2)</script>")
    expect(page).to_have_title("(2) Roost")
    expect(page.locator("#home .ask-command")).to_have_text(["make", "deploy"])

    for key, session in (("n", first), ("n", second), ("k", first)):
        page.keyboard.press(key)
        expect(page.locator(".row[aria-current]")).to_have_id(f"row-{session['id']}")

    page.keyboard.press("Control+k")
    page.keyboard.type("bus")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("busy")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_contain_text("Interrupt")
    page.keyboard.press("Escape")

    page.keyboard.press("Control+k")
    page.keyboard.type("rename")
    page.keyboard.press("Enter")
    page.get_by_label("Name", exact=True).fill("first")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("first")
    page.get_by_label("Name", exact=True).fill("renamed")
    world.kill_daemon()
    site.web.restart()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("renamed")
    world.ok("approve", "first")
    expect(page).to_have_title("(1) Roost")

    world.ok("daemon", "stop")
    expect(page).to_have_title("(1) Roost · out of date")
    page.set_viewport_size({"width": 390, "height": 844})
    page.get_by_role("button", name="Start the daemon").click()
    expect(page.locator("#banner")).to_have_count(0)
    world.ok("rm", "renamed", "--force")
    expect(page.locator("#view")).to_contain_text("Back to the list")

    phone = site.open(phone=True, dark=True)
    expect(phone.locator("#view")).to_be_hidden()
    names(phone, "Needs you").tap()
    expect(phone.locator("h1")).to_have_text("second")
    expect(phone.locator("#list")).to_be_hidden()
    assert fits(phone)
    phone.get_by_role("link", name="Back to the list").tap()
    expect(names(phone, "Needs you")).to_be_visible()


def test_a_tab_is_never_stale_unawares_and_follows_an_upgrade(site, world):
    world.new("s", "ask make")
    page = site.open("/session/s")
    page.get_by_label("Message", exact=True).fill("half a thought")
    page.keyboard.press("Escape")
    expect(page.get_by_role("region", name="Conversation")).to_be_focused()
    expect(page.get_by_role("button", name="Allow")).to_be_enabled()
    page.clock.install()

    site.web.process.send_signal(signal.SIGSTOP)  # its socket stays open, and says nothing
    try:
        page.keyboard.type("cy")  # the card is of a view that has been left
        page.go_back()
        page.clock.fast_forward("01:00")
        expect(page).to_have_title("(1) Roost · out of date")
        expect(page.locator("#offline")).to_be_visible()
    finally:
        site.web.process.send_signal(signal.SIGCONT)
    expect(page).to_have_title("(1) Roost")
    assert world.item("s").text == "make"

    page.evaluate("document.body.dataset.edition = 'earlier'")
    site.web.restart()
    expect(page.locator("body")).not_to_have_attribute("data-edition", "earlier")
    expect(page.get_by_label("Message", exact=True)).to_have_value("half a thought")


def tree(chance, ids, depth=0):
    nodes = []
    for _ in range(chance.randrange(5 - depth)):
        tag = chance.choice(["div", "span", "section", "template"])
        id = f' id="{ids.pop()}"' if ids and tag != "template" and chance.random() < 0.5 else ""
        inside = tree(chance, [] if tag == "template" else ids, depth + 1) if depth < 3 else ""
        nodes.append(chance.choice(["", "a", "b"]) + f"<{tag}{id}>{inside}</{tag}>")
    return "".join(nodes)


def test_any_drawing_can_be_morphed_into_any_other(site):
    chance = random.Random(9)
    drawings = [tree(chance, chance.sample("abcdefghijkl", 12)) for _ in range(400)]
    morphed = """async drawings => {
        const { morph } = await import("/static/morph.js");
        const root = document.createElement("div");
        return drawings.map(html => (morph(root, html), root.innerHTML));
    }"""
    assert site.open().evaluate(morphed, drawings) == drawings
