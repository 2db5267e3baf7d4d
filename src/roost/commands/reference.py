"""The command reference. `python -m roost.commands.reference > docs/commands.md` writes it."""

import click

from roost.commands.registry import COMMANDS
from roost.commands.tree import Leaf
from roost.core.operations import Access, Command, Operation

HEAD = """\
# Commands

Generated from the declarations in the source by `python -m roost.commands.reference`.

`S` is a session's name in any letter case, its id, or a unique start of its id. An `ITEM` is an id
from `roost inbox`, or a session that has just one. A `TEXT` of `-` is read from stdin. A `DURATION`
reads like `90s` or `1h30m`. Every command takes `--json`, and each that changes something takes
`--idempotency-key`: see [Scripting](scripting.md).
"""
EVERYWHERE = ("json", "idempotency_key")


def markdown() -> str:
    return "\n".join([HEAD, *map(_section, COMMANDS)])


def _section(declared: type[Command]) -> str:
    name, *aliases = declared.names
    leaf = Leaf(name, declared, None)
    context = click.Context(leaf)
    about, _, example = (leaf.help or "").partition("\n\nExample: ")
    usage = " ".join(["roost", name, *leaf.collect_usage_pieces(context)[1:]])
    notes = [f"Also `roost {alias}`." for alias in aliases]
    if issubclass(declared, Operation):
        who = "Owner only." if declared.access is Access.OWNER else "Agents may call it."
        notes += [f"Operation `{declared.verb}`.", who]
    own = (
        one for one in leaf.params if isinstance(one, click.Option) and one.name not in EVERYWHERE
    )
    records = (option.get_help_record(context) for option in own)
    options = "\n".join(f"- `{flags}`: {help}" for flags, help in filter(None, records))
    parts = (f"## {usage}", about, options, f"```sh\n{example}\n```", " ".join(notes))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(markdown(), end="")
