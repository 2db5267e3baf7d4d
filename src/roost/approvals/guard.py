"""A PreToolUse hook, for an agent that takes no deny rules of its own at launch.

`python -m roost.approvals.guard RULE…` refuses a command that one of the rules denies. It needs no
daemon, and sees the commands that the agent would run without asking.
"""

import sys
from types import SimpleNamespace

import msgspec

from roost.approvals import matching


def main() -> None:
    given = msgspec.json.decode(sys.stdin.buffer.read())
    match given:
        case {"tool_name": "Bash", "tool_input": {"command": str(command)}}:
            rules = [SimpleNamespace(effect="deny", command=rule) for rule in sys.argv[1:]]
            finding = matching.judge(command, rules)
            if finding and finding.verdict == "deny":
                print(f"a rule denies `{finding.rules[0].command}`", file=sys.stderr)
                sys.exit(2)  # which is how a hook refuses


if __name__ == "__main__":
    main()
