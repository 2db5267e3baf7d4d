"""The page's terminal."""

import signal
import sys

from playwright.sync_api import expect

from tests.support.browser import HOSTILE, fits

SHELL = ("env", "PS1=ready> ", "bash", "--norc")


def run(page, command):
    page.keyboard.insert_text(command)
    page.keyboard.press("Enter")


def test_a_terminal_is_live_through_restarts_until_its_program_exits(world, site):
    id = world.program("sh", *SHELL)["id"]
    world.ok("session", "input", "sh", "echo before-$((6*7))", "--enter")
    page = site.open()
    screen, note = page.locator(".xterm-rows"), page.locator(".tty-note")

    def stall(route):  # on the last file before the terminal connects
        response = route.fetch()
        site.web.process.send_signal(signal.SIGSTOP)
        route.fulfill(response=response)

    page.route("**/xterm.css", stall, times=1)
    page.goto(f"/terminal/{id}")
    try:
        expect(page.locator(".xterm textarea")).to_be_focused()
        page.keyboard.type("echo typed-$((1+1))\n")
    finally:
        site.web.process.send_signal(signal.SIGCONT)
    expect(screen).to_contain_text("before-42")
    expect(screen).to_contain_text("typed-2")
    page.set_viewport_size({"width": 1000, "height": 600})
    while world.screen("sh").size.cols > 90:
        page.wait_for_timeout(20)

    link = (
        "\x1b]8;;http://evil.invalid\x1b\\a link\x1b]8;;\x1b\\ \x1b]52;c;aGk=\x07\x1b]2;title\x07"
    )
    (world.work / "hostile").write_text(f"{HOSTILE}\n{link}\x1b[38;2;0;90;200mtrue colour\x1b[m\n")
    run(page, "cat hostile")
    expect(screen).to_contain_text("<script>alert(2)</script>")
    expect(screen.get_by_text("true colour")).to_have_css("color", "rgb(0, 90, 200)")
    page.mouse.click(
        **{axis: screen.get_by_text("a link").bounding_box()[axis] + 5 for axis in "xy"}
    )
    assert "title" not in page.title() and len(page.context.pages) == 1

    run(page, f"{sys.executable} -c \"print(('x' * 70 + chr(10)) * 30_000)\"; echo flood-$((2+2))")
    expect(screen).to_contain_text("flood-4ready>")
    paste = """text => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    page.evaluate(paste, "echo one\x1d-$((1))\necho two-$((2))")
    page.keyboard.press("Enter")
    expect(screen).to_contain_text("one-1two-2")  # as one paste, with no prompt between

    run(page, r"printf '\U1F680\e[3Gbeside\n'")
    expect(screen).to_contain_text("\U0001f680beside")  # with no gap, so it took two cells

    world.kill_daemon()
    run(page, "echo alive-$((2+3))")
    expect(screen).to_contain_text("alive-5")
    site.web.close()
    expect(note).to_have_text("Reconnecting…")
    site.web.restart()
    expect(note).to_be_hidden()
    expect(screen).to_contain_text("alive-5")

    page.keyboard.press("Control+]")
    page.keyboard.press("?")
    expect(page.locator("#keys")).to_contain_text("Type in the terminal")
    page.keyboard.press("Escape")
    page.keyboard.press("i")
    run(page, "exit 3")
    expect(note).to_contain_text("exited with status 3")
    page.reload()
    expect(note).to_contain_text("is not running")
    expect(screen).to_contain_text("alive-5")


def test_a_phone_has_the_keys_that_its_keyboard_lacks(world, site):
    id = world.program("sh", *SHELL)["id"]
    page = site.open(f"/terminal/{id}", phone=True, dark=True)
    screen, keys = page.locator(".xterm-rows"), page.get_by_role("toolbar", name="Keys")
    expect(screen).to_contain_text("ready>")
    assert fits(page) and world.screen("sh").size.cols < 60
    keys.get_by_label("Control").tap()
    page.keyboard.type("u")
    run(page, "echo $((n+=21))")
    expect(screen).to_contain_text("21ready>")
    keys.get_by_label("Up").tap()
    keys.get_by_label("Enter").tap()
    expect(screen).to_contain_text("42ready>")

    run(page, "seq -f row%g. 200")
    expect(screen).to_contain_text("row200.")
    finger = page.context.new_cdp_session(page)
    for kind, y in (("touchStart", 200), ("touchMove", 400), ("touchMove", 700)):
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 99, "y": y}]})
    expect(screen).to_contain_text("row140.")

    world.new("structured", "ask deploy")
    page.goto("/terminal/structured")
    expect(page.get_by_role("link", name="Open the conversation")).to_be_visible()
    expect(page.get_by_label("Waiting for you")).to_contain_text("deploy")
