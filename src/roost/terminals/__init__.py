"""Looking at a terminal session, typing into it and attaching to it.

These go to the keeper, which has the screen, and leave nothing in the store. Once the keeper is
gone, the screen is rebuilt from the files that it left.
"""
