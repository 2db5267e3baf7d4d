"""The process that holds one session's child, so that the daemon can die without it.

A keeper knows nothing about agents. It appends the child's output to a *spool* of files, each named
by the offset of its first byte, and feeds the child numbered inputs, taking each number once. Its
*journal* says whose it is, and how the child ended. It stays, holding any orphans, until the daemon
has swept them and ends it. `pipes` holds a child on pipes, and `terminal` one on a PTY.

A keeper outlives upgrades, so it imports everything at its start and this protocol only gains
fields. There may be hundreds, so it imports very little.

    caller → keeper   MESSAGE {role}, first on each connection. A terminal knows more roles.
    keeper → daemon   MESSAGE {protocol, keeper_pid, agent_pid, taken, size, exit}, on any change
    daemon → keeper   INPUT   an 8-byte number, then bytes for the child
                      MESSAGE {free: offset}: the spool before this offset is committed
                      MESSAGE {close: true}: close the child's input, or hang up its terminal
                      SIGUSR1: bind the socket again, since its file is gone
"""

PROTOCOL = 1
INPUT = b"I"
NUMBER_BYTES = 8

# Names in a keeper's directory.
JOURNAL = "journal"
STDERR = "stderr"
SPOOL = "spool"

SEGMENT_BYTES = 1 << 20
MAX_LINE = 64 << 20
# With this much unread, the child waits. The daemon commits past a line once that is over
# MAX_LINE, so a full spool always holds something that can be freed.
MAX_SPOOL = 2 * MAX_LINE
