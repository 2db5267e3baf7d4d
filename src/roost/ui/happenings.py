"""What a run has done: when it took its steps, and the last of what it printed and said."""

import re

from roost.core.style import Style, count, span
from roost.runs import api
from roost.runs.transcript import Transcript
from roost.ui.sheets import Bar, Output, Section, Timeline, joined
from roost.ui.triage import Tone

TICKS = 5  # at most
LINES, CHARACTERS = 300, 1000  # of output, and of each of its lines
LEGEND: dict[Tone, str] = {
    "done": "finished",
    "working": "under way",
    "quiet": "unfinished",
    "failed": "failed",
}

_ROUND = (0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200)
_DAY = 86400
_PAINTED = re.compile(r"\x1b\[(\d+)m(.*?)\x1b\[0m|([^\x1b]+)", re.DOTALL)
_LOOKS = {"1": "strong", "2": "quiet", "31": "failed", "32": "done", "33": "needs", "36": "working"}


def timeline(found: api.Lanes, late: float, going: bool) -> Section:
    """As it stands `late` seconds after it was read."""
    if not found.lanes:
        return Section("", [], "It has taken no step yet.")
    whole = max(found.until + late - found.began, _ROUND[0])
    unended: Tone = "working" if going else "quiet"

    def placed(bar: api.Bar) -> Bar:
        began = bar.began - found.began
        ended = bar.ended - found.began if bar.ended else whole
        tone: Tone = "failed" if bar.failed else "done" if bar.ended else unended
        more = f"and {count(bar.steps - 1, 'more step')}" * (bar.steps > 1)
        left, right = (round(min(max(at / whole, 0), 1), 4) for at in (began, ended))
        return Bar(left, right, tone, joined(bar.about, more, span(ended - began), LEGEND[tone]))

    step = next((one for one in _ROUND if one * TICKS > whole), _DAY * (whole // _DAY // TICKS + 1))
    times = (number * step for number in range(TICKS))
    ticks = {round(at / whole, 4): span(at) for at in times if at / whole < 0.9}
    lanes = {name: list(map(placed, bars)) for name, bars in found.lanes.items()}
    tones = {bar.tone for bars in lanes.values() for bar in bars}
    legend = {tone: words for tone, words in LEGEND.items() if tone in tones}
    omitted = f"And {count(found.omitted, 'earlier lane')}: `roost runs trace` has them all."
    return Section("", Timeline(lanes, ticks, legend), omitted * bool(found.omitted))


def output(page: api.Page, run: api.Run) -> Section:
    """The transcript spells out all escapes but its own, so those can be read back as looks."""
    transcript = Transcript(Style(colour=True))
    text = "".join(transcript.block(api.parse_record(one)) for one in page.records).rstrip()
    lines: list[list[tuple[str, str]]] = [[]]
    for code, painted, plain in _PAINTED.findall(text):
        for number, piece in enumerate((painted or plain).rsplit("\n", LINES)):
            lines += [[]] * bool(number)
            if piece:
                shown = piece[:CHARACTERS] + "…" * (len(piece) > CHARACTERS)
                lines[-1].append((shown, _LOOKS.get(code, "")))
    if not text:
        return Section("", [], "It has printed and said nothing yet.")
    if page.gap or len(lines) > LINES:
        earlier = f"`roost runs watch {run.name}` shows what came before."
        lines = [[(earlier, "quiet")], *lines[-LINES:]]
    return Section("", Output(lines))
