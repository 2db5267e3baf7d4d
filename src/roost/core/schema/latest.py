"""The indexes that find the sessions and runs that ended last."""

TABLES = """
    CREATE INDEX sessions_stopped ON sessions (updated)
        WHERE runtime = 'ended' AND NOT hidden AND NOT archived;
    CREATE INDEX runs_ended ON runs (updated) WHERE state = 'ended' AND how != 'refused';
"""
