"""What the streams of one link are sent."""

import asyncio
import json

from roost.frontends.feed import message
from roost.web import links


def test_an_unread_stream_is_let_go_and_a_late_one_is_told_what_it_missed(
    monkeypatch,
):
    monkeypatch.setattr(links, "KEPT", 10_000)
    monkeypatch.setattr(links, "SLACK", 1_000)

    async def read(events):
        rows = (await anext(events)).splitlines()
        return [json.loads(row[6:]) for row in rows if row.startswith(b"data: ")]

    async def main():
        link = links.Link()
        link.data_received(message("welcome", client="c1") + message("claims", claims={}))
        link.data_received(message("live", seq=0, elided=0) + message("started", seq=1))
        slow = link.events(0)
        assert [(await read(slow))[0]["type"] for _ in "123"] == ["welcome", "started", "claims"]
        for seq in range(2, 1001):
            link.data_received(message("printed", seq=seq, text="x" * 100))
        assert await read(slow) == [{"type": "gone", "why": links.TOO_FAR}]

        late = link.events(0)
        _, records, (_, live) = [await read(late) for _ in "123"]
        assert [one["seq"] for one in records] == list(range(live["elided"] + 1, 1001))
        assert 40 < len(records) < 100 and live["seq"] == 1000

    asyncio.run(main())
