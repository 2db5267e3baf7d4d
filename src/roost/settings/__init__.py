"""`roost config`: reading and changing config.toml, keeping the user's comments and layout."""
