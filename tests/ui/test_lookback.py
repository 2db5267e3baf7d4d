from datetime import UTC, date, datetime, time, timedelta

from hypothesis import given
from hypothesis import strategies as st

from roost.history.api import Hit
from roost.ui import search, usage
from roost.ui.lookback import periods
from roost.ui.places import Place
from roost.usage.api import Amount, Report, Share

TODAY = date(2027, 1, 4)


def words(typed):
    request = search.request(Place("search", query={"q": typed}))
    return request and request.words


def report(shares, by="day", days=None):
    total = Amount()
    for share in shares:
        total.add(share)
    since = days and datetime.combine(TODAY - timedelta(days - 1), time(), UTC)
    return Report(since, None, total, {by: shares}, [])


def day(ago, **used):
    return Share(name=(TODAY - timedelta(ago)).isoformat(), **used)


def test_quotes_keep_words_together_even_before_they_are_closed():
    assert words('a "b c" d "e f') == ["a", "b c", "d", "e f"]
    assert [words(typed) for typed in ("", " ", '"', '"" " ')] == [None] * 4


@given(st.text('ab" '))
def test_every_letter_that_was_typed_is_looked_for(typed):
    assert "".join(words(typed) or []).replace(" ", "") == typed.replace(" ", "").replace('"', "")


def test_a_command_is_shown_as_it_was_and_prose_without_its_markdown():
    def shown(role):
        return search.stretches(Hit("", "", 1, 1, 0, role, "", "ls **/a `b`", [(6, 7)], ""))

    assert shown("tool") == ["ls **/", "a", " `b`"]
    assert shown("agent") == ["ls /", "a", " b"]


def test_the_key_goes_round_the_periods_from_wherever_it_is():
    def keyed(since):
        links = periods(Place("usage"), usage.PERIODS, since).links
        return [link.place.url for link in links if link.key]

    assert keyed("7d") == ["/usage?since=30d"]
    assert keyed("all") == keyed("yesterday") == ["/usage?since=7d"]


def test_the_chart_has_every_day_of_the_period():
    chart = usage.chart(report([day(4, cost=1.5), day(2, cost=3, estimated=1)], days=7), TODAY)
    assert (chart.title, chart.scale) == ("Cost by day", ["$0", "$2", "$4"])
    assert [column.size for column in chart.columns] == [0, 0, 0.375, 0, 0.75, 0, 0]
    assert [column.reading for column in chart.columns[4:6]] == [
        "Sat 2027-01-02: ~$3.00",
        "Sun 2027-01-03: nothing",
    ]


def test_tokens_are_charted_where_no_price_is_known():
    chart = usage.chart(report([day(0, input_tokens=5000, unpriced=True)]), TODAY)
    assert (chart.title, chart.scale) == ("Tokens by day", ["0", "3.0k", "6.0k"])


@given(st.dictionaries(st.integers(-2, 4000), st.floats(1e-6, 1e6), min_size=1))
def test_any_history_fits_the_chart_and_loses_no_cost(costs):
    chart = usage.chart(report([day(ago, cost=cost) for ago, cost in costs.items()]), TODAY)
    sizes = [column.size for column in chart.columns]
    assert len(sizes) <= usage.COLUMNS and max(sizes) <= 1
    assert 0 < sum(bool(column.label) for column in chart.columns) <= usage.LABELS
    top = float(chart.scale[-1][1:].replace(",", ""))
    assert abs(sum(sizes) * top - sum(costs.values())) < 1e-3


def test_the_smaller_shares_are_summed_and_a_removed_session_leads_nowhere():
    shares = [Share(cost=20 - n, name=f"s{n}", id=f"i{n}", removed=n == 1) for n in range(12)]
    first, second, *_, others = usage.bars(report(shares, "session"), "session")
    assert (first.size, first.place) == (1, Place("session", "i0"))
    assert (second.name, second.place) == ("s1 (removed)", None)
    assert (others.name, others.cost) == ("4 others", "$42.00")
