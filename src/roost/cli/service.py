"""`roost daemon install` and `uninstall`: handing the daemon to the service manager, and back."""

import os

from roost.cli.upkeep import require_owner, running, stop
from roost.commands import doctor, execute, local
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core import api, scopes, units
from roost.core.errors import Code, RoostError
from roost.core.scopes import Life
from roost.core.style import Style
from roost.sdk.blocking import finish
from roost.sdk.client import Client


def manage(client: Client, invocation: Invocation, style: Style) -> Output:
    command, service = invocation.command, units.service(client.home)
    data: dict[str, object] = {"name": service.name, "path": str(service.path)}
    path = style.path(str(service.path))
    try:
        if not isinstance(command, local.InstallService):
            data["removed"] = removed = _uninstall(client, service)
            text = f"Removed {path}. Sessions keep running." if removed else "It is not installed."
        elif command.print:
            data["text"] = service.text()
            text = service.text().rstrip("\n")
        else:
            data["changed"] = changed = install(client, service, command.force)
            data["daemon"] = daemon = running(client)
            data["logout"] = logout = doctor.logout(client.home, daemon)[1]
            done = "Installed" if changed else "Already installed:"
            text = f"{done} {path}\nThe daemon starts when you log in; {logout}."
    except OSError as error:
        raise RoostError(Code.FAILED, f"cannot change {service.path}: {error}") from None
    return execute.result(data, text, invocation)


def install(client: Client, service: units.Service, force: bool) -> bool:
    """Returns whether anything had to be done."""
    text = service.text().encode()
    if daemon := running(client):
        require_owner(client, "daemon install")
    try:
        supervisor = service.pid()
    except RoostError as error:
        raise RoostError(
            Code.UNAVAILABLE,
            f"there is no service manager for your user: {error.message}",
            "Install from a real login, not su or a container. Roost also works with no service.",
        ) from None
    before = service.path.read_bytes() if service.path.exists() else None
    if before is None and not force:
        _require_no_loss(daemon)
    if daemon and daemon.supervisor_pid == supervisor and before == text:
        if isinstance(service, units.Systemd):
            service.enable()  # it may have been disabled
        return False
    require_owner(client, "daemon install")
    try:
        _hand_over(client, service, text)
    except (RoostError, OSError):
        if before is None:
            service.remove()
        finish(client.call(api.Describe()))
        raise
    return True


def _hand_over(client: Client, service: units.Service, text: bytes) -> None:
    """Once the file is there, whichever client next needs a daemon starts it as the service."""
    service.path.parent.mkdir(parents=True, exist_ok=True)
    draft = service.path.with_suffix(f".{os.getpid()}")
    try:
        draft.write_bytes(text)
        draft.chmod(0o644)  # launchd refuses a file that others can write
        draft.replace(service.path)
    finally:
        draft.unlink(missing_ok=True)
    service.enable()
    stop(client)
    if finish(client.call(api.Describe())).supervisor_pid != service.pid():
        raise RoostError(Code.FAILED, "the service did not start", f"See `{service.journal}`.")


def _require_no_loss(daemon: api.Daemon | None) -> None:
    here = scopes.cgroup(daemon.pid if daemon else os.getpid())
    if (
        scopes.has_manager()
        and scopes.life(here) is Life.OUTLIVES_LOGOUT
        and scopes.life_under_manager() is Life.LAST_LOGOUT
    ):
        raise RoostError(
            Code.CONFLICT,
            "sessions outlive a logout now, but under a service would end at your last logout",
            "Run `loginctl enable-linger` first, or accept that with --force.",
        )


def _uninstall(client: Client, service: units.Service) -> bool:
    try:
        daemon = running(client)
        if daemon or service.path.exists():
            require_owner(client, "daemon uninstall")
    except RoostError as error:
        # A daemon that cannot start must not keep its owner from removing the service.
        if error.code != Code.UNAVAILABLE or "ROOST_SESSION" in os.environ:
            raise
        daemon = None
    if not service.path.exists():
        return False
    service.remove()
    if daemon:
        finish(client.call(api.Describe()))
    return True
