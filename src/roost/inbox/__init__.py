"""Everything that waits for a person.

An *item* is one request from an agent: an approval, a question or a form. It is pending until the
first answer, or until it is withdrawn because nobody waits for it any more. An answer, the record
of who gave it, and the bytes that take it to the agent are one transaction.
"""
