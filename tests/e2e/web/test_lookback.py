"""Search, the digest and usage in the page."""

import re

from playwright.sync_api import expect

from tests.support.browser import HOSTILE, fits
from tests.support.night import NAME, pass_night


def test_the_night_is_told_searched_and_charted(world, site):
    page = site.open("/digest")
    view = page.locator("#view")
    expect(view).to_contain_text("All quiet")
    pass_night(world, HOSTILE)
    expect(view.locator("h2")).to_have_text(["Failed", "Ended", "Decided without you"])
    expect(view.locator(".state")).to_have_text(["failed", "done", "denied", "allowed ×2"])
    expect(view).to_contain_text("<script>alert(2)</script>")
    broken = f"/session/{world.inspect('broken').session.id}"
    expect(view.locator(".happening").first).to_have_attribute("href", broken)

    page.keyboard.press("U")
    expect(view.locator(".plot g")).to_have_count(7)
    reading = view.locator(".reading:visible")
    expect(reading).to_contain_text("$2.50")
    view.locator(".slot").nth(3).hover()
    expect(reading).to_contain_text("$1.50")
    page.keyboard.press("p")
    expect(view.locator(".plot g")).to_have_count(30)
    page.mouse.move(0, 0)
    view.locator(".plot g").last.press("ArrowLeft")
    expect(reading).to_contain_text("nothing")

    page.keyboard.press("/")
    expect(view.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type('"connection ref')
    expect(view.get_by_role("status")).to_have_text("2 messages in 1 session")
    view.get_by_label("Said by").select_option("agent")
    expect(view.locator("mark")).to_have_text(["connection refused"])
    view.get_by_role("searchbox").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"/session/\w+\?seq=\d+"))
    page.go_back()
    expect(view.get_by_role("searchbox")).to_have_value('"connection ref')

    phone = site.open(phone=True, dark=True)
    for address, words in {
        "/digest?since=7d": "$4.00",
        "/usage?since=all": NAME,
        "/search?q=onerror": "<script>alert(2)</script>",
        "/search?q=refused&project=gone": "no project",
        "/search?q=-+*+(&limit=1": "No matches",
        "/digest?since=soon": "cannot be 'soon'",
    }.items():
        phone.goto(address)
        expect(phone.locator("#view")).to_contain_text(words)
        assert fits(phone)
