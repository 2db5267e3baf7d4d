"""What can be done now. Keys, the footer, the sheet and the palette all go by this."""

from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import events
from textual.keys import key_to_character

from roost.tui.pane import Command, Offer
from roost.ui import everywhere, triage
from roost.ui.places import DESTINATIONS, NEXT_KEY, Link

if TYPE_CHECKING:
    from roost.tui.app import RoostApp


class Offers:
    def __init__(self, app: "RoostApp") -> None:
        self._app = app
        self._next = Command("Next that needs you", app.frame.go_to_next, NEXT_KEY)
        self._back = Command("Back", app.frame.back, "escape")
        self._filter = Command("Filter the list", app.frame.filter, "ctrl+f")
        self._keys = Command("Keys", app.show_keys, "?")
        self._palette = Command("Palette", app.action_palette, "ctrl+k")
        self._quit = Command("Quit", app.exit, "q", weighty=True)
        self._moves = [
            Command("Down the list", partial(app.frame.move, 1), "j"),
            Command("Up the list", partial(app.frame.move, -1), "k"),
        ]

    def here(self) -> list[Offer]:
        """None while another pane is on its way: a key must not act on a row that was left."""
        return self._app.pane.offers if self._app.frame.settled else []

    def everywhere(self) -> list[Offer]:
        app = self._app
        theme = Command(f"{'Light' if app.current_theme.dark else 'Dark'} theme", app.flip, "T")
        return [
            *(banner[1:] if (banner := everywhere.banner(app.desk)) else ()),
            self._next,
            *DESTINATIONS,
            *everywhere.actions(app.desk),
            *self._moves,
            *(self._filter, theme, self._back, self._palette, self._keys, self._quit),
        ]

    def for_key(self, event: events.Key) -> Offer | None:
        key = event.character if event.is_printable else event.key
        return next((one for one in (*self.here(), *self.everywhere()) if one.key == key), None)

    def for_palette(self) -> list[Offer]:
        found = _distinct([*self.here(), *self.everywhere()], "label")
        return [one for one in found if one not in (*self._moves, self._back, self._palette)]

    def for_sheet(self) -> dict[str, list[Offer]]:
        here = [*self._bound(), *self.here()]
        return {"Here": _keyed(here), "Everywhere": _keyed(self.everywhere())}

    def for_footer(self) -> tuple[list[Offer], list[Offer]]:
        """For its left, the most useful first, and for its right."""
        app, ranked = self._app, self._app.pane.ranked
        if app.screen.is_modal:
            return [], []
        # The heading shows its tabs, and an item its options.
        shown = [one for one in ranked["session"] if isinstance(one, Link)]
        here = [one for one in self.here() if one not in shown and not one.key.isdigit()]
        urgent = [one for one in here if one in ranked["urgent"] + ranked["now"]]
        left = _keyed([*urgent, *self._bound(), *here])
        if app.typing:
            leave = replace(self._back, label="Leave the field")
            usable = [one for one in left if len(one.key) > 1 and one.key != leave.key]
            return usable, [leave, self._palette]
        right: list[Offer] = [self._back] if app.entered else []
        if app.frame.place.view == "home":
            left += [*DESTINATIONS, self._filter]
        if not app.frame.narrow or not app.entered:
            right.append(self._palette)
        groups, shown_id = app.frame.roster.groups, app.frame.place.id
        if (row := triage.next_needing(groups, shown_id)) and row.id != shown_id:
            waiting = f"Next ({len(groups['needs'])})" if "needs" in groups else "Next unseen"
            right.insert(0, replace(self._next, label=waiting))
        return left, [*right, self._keys]

    def _bound(self) -> list[Offer]:
        """The described bindings of the focused widget, and of those around it."""
        app, found = self._app, dict[str, Offer]()
        for node, binding, enabled, _ in app.screen_stack[0].active_bindings.values():
            if binding.show and binding.description and enabled:
                character = key_to_character(binding.key) or ""
                key = character if character.strip() and character.isprintable() else binding.key
                run = partial(app.run_action, binding.action, node)
                command = Command(binding.description, run, binding.key_display or key)
                found.setdefault(binding.action, command)
        return list(found.values())


def _keyed(offers: list[Offer]) -> list[Offer]:
    """Those that have a key: the first for each key, and for each label."""
    return _distinct(_distinct([one for one in offers if one.key], "key"), "label")


def _distinct(offers: list[Offer], field: str) -> list[Offer]:
    first: dict[str, Offer] = {}
    for offer in offers:
        first.setdefault(getattr(offer, field), offer)
    return list(first.values())
