"""What the agents have used, and caps on it."""
