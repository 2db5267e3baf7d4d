"""A keeper whose child is on a PTY.

The keeper is the program's terminal: all output goes through an `emulator`, which holds the screen
and answers the program's queries whether or not anyone is attached. `viewers` get the same bytes,
after a `repaint`, and their `keystrokes` go back. The newest output is also on disk, in a `ring`.

The spool holds no output here. It holds records for the session's adapter, and the inputs are that
adapter's orders; `roost.agents.terminal.records` declares both. `keyboard` types, `rules` read the
screen, and `hook` is the script that an agent's hooks run. `holder` joins these.

Beside the daemon's, a connection may have these roles:

    viewer   see `roost.core.viewing`
    hook     MESSAGE {role, at, waits}, then its stdin; the one reply is what it should print
    ask      MESSAGE {role, do, ...}, answered by a MESSAGE; see `questions`
"""
