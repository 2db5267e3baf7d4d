"""Starting a session."""

from roost.tui.starting import Starting
from roost.ui import starting


class View(Starting):
    async def follow(self) -> None:
        await self.show(await starting.session(self.desk, self.place))
