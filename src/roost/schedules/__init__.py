"""Prompts that recur.

A *schedule* belongs to one session, and is *due* at the next of its times. A *firing* queues its
prompt, or records why not, and moves `due` past the present, all in one transaction. So a time
fires once whatever happens to the daemon, and any number of missed ones fire as one.

    timing      intervals and cron expressions; pure
    rows        schedules as they are stored, and as users see them
    firing      the alarm, and the item that a session which is not running gets instead
    handlers    the operations
"""
