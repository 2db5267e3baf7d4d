"""The routes of the page itself."""

from starlette.routing import BaseRoute

from roost.ui.desk import Desk


def routes(desk: Desk) -> list[BaseRoute]:
    return []
