"""What every feature stands on, and nothing about agents.

An *operation* is a typed request with a typed reply, carried over the *wire* as frames. The *store*
is the one SQLite file that holds the truth; the *log* in it numbers each session's *events*. The
*home* says where all the files are.
"""
