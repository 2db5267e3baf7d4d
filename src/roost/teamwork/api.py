"""What the declarations of memory, peers and work share."""

from typing import Literal

# Whether an agent has taken a message, as its own protocol shows.
Delivery = Literal["pending", "accepted", "failed", "unknown"]
