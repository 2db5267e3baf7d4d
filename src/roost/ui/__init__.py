"""What the TUI and the page share, which is everything but drawing.

The *desk* holds what the daemon has pushed, and makes every request. A *place* is something to
look at; its address is the page's URL. An *action* is a request with a label and a key, and with
*controls* for what a person has to add. The other modules turn replies into what a place shows.

Their text is raw, and much of it an agent's. Whoever draws it makes it inert.
"""
