"""Every move that a work, a task, an attempt or a submission can make.

A task is `claimed` or `submitted` exactly while it has a live attempt, of which there is at most
one. Nothing leads out of `accepted`. An attempt is `uncertain` when its agent died around the
moment that it was sent its brief: it may have begun, so nobody else gets the task until that is
settled.
"""

from roost.core.machine import Machine

WORK = Machine(
    "work",
    {
        "open": {"complete": "completed", "fail": "failed", "cancel": "cancelled"},
        **{ended: {"release": "released"} for ended in ("completed", "failed", "cancelled")},
    },
)

_ENDS = {"fail": "failed", "cancel": "cancelled"}

TASK = Machine(
    "task",
    {
        "waiting": {"open": "ready", **_ENDS},
        "ready": {"claim": "claimed", **_ENDS},
        "claimed": {"submit": "submitted", "reopen": "ready", **_ENDS},
        "submitted": {"accept": "accepted", "return": "claimed", "reopen": "ready", **_ENDS},
        "failed": {"retry": "waiting", "cancel": "cancelled"},
    },
)

_GIVEN_UP = {"release": "released", "expire": "expired", **_ENDS}

ATTEMPT = Machine(
    "attempt",
    {
        "working": {"check": "checking", "submit": "submitted", "doubt": "uncertain", **_GIVEN_UP},
        "checking": {"submit": "submitted", "return": "working", **_GIVEN_UP},
        "submitted": {"accept": "accepted", "return": "working", "reject": "rejected", **_GIVEN_UP},
        "uncertain": {"resume": "working", **_GIVEN_UP},
    },
)

TO_DO = ("working", "uncertain")  # the states of an attempt that has a use for its brief

SUBMISSION = Machine(
    "submission",
    {
        "checking": {"pass": "pending", "return": "returned", "withdraw": "withdrawn"},
        "pending": {
            "accept": "accepted",
            "return": "returned",
            "reject": "rejected",
            "withdraw": "withdrawn",
        },
    },
)
