"""The tables of the cache's index. docs/formats.md explains them."""

VERSION = 2

_ENTRY = """
    key BLOB NOT NULL UNIQUE,
    model TEXT NOT NULL,
    tenant TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    used_at REAL NOT NULL,
    hits INTEGER NOT NULL DEFAULT 0,
    tags TEXT NOT NULL DEFAULT ''"""


def _bookkeeping(table: str) -> list[str]:
    """Triggers keep the totals, so that a budget is checked at once and holds across processes."""

    def count(sign: str, row: str) -> str:
        return f"""UPDATE totals SET entries = entries {sign} 1, bytes = bytes {sign} {row}.bytes,
            reused_bytes = reused_bytes {sign} {row}.bytes * ({row}.hits > 0) WHERE name = '{table}';"""

    return [
        f"INSERT INTO totals (name) VALUES ('{table}')",
        f"CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN {count('+', 'new')} END",
        f"""CREATE TRIGGER {table}_reused AFTER UPDATE OF hits ON {table} WHEN old.hits = 0
            BEGIN {count("-", "old")} {count("+", "new")} END""",
        f"CREATE TRIGGER {table}_removed AFTER DELETE ON {table} BEGIN {count('-', 'old')} END",
    ]


_VERSION_1 = [
    f"""CREATE TABLE blocks ({_ENTRY},
        parent BLOB NOT NULL,
        is_state INTEGER NOT NULL,
        tokens BLOB NOT NULL,
        position INTEGER NOT NULL,
        space BLOB NOT NULL,
        weights BLOB NOT NULL,
        build BLOB NOT NULL,
        ready INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX blocks_by_parent ON blocks (parent, is_state, tokens)",
    "CREATE INDEX blocks_by_worth ON blocks (hits > 0, used_at, position DESC, is_state DESC)",
    f"CREATE TABLE replies ({_ENTRY}, body BLOB NOT NULL, checksum BLOB NOT NULL)",
    "CREATE INDEX replies_by_age ON replies (used_at)",
    f"CREATE TABLE archive ({_ENTRY}, scope BLOB NOT NULL, context BLOB NOT NULL, tokens BLOB NOT NULL)",
    "CREATE INDEX archive_by_age ON archive (used_at)",
    "CREATE INDEX archive_by_scope ON archive (scope, used_at)",
    """CREATE TABLE totals (name TEXT PRIMARY KEY, entries INTEGER NOT NULL DEFAULT 0,
        bytes INTEGER NOT NULL DEFAULT 0, reused_bytes INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE usage (model TEXT NOT NULL, tenant TEXT NOT NULL, requests INTEGER NOT NULL,
        replays INTEGER NOT NULL, prompt_tokens INTEGER NOT NULL, cached_tokens INTEGER NOT NULL,
        computed_tokens INTEGER NOT NULL, computed_seconds REAL NOT NULL, replayed_seconds REAL NOT NULL,
        PRIMARY KEY (model, tenant))""",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, subject TEXT NOT NULL, value BLOB NOT NULL)",
    *(statement for table in ("blocks", "replies", "archive") for statement in _bookkeeping(table)),
]
_VERSION_2 = [
    f"CREATE TABLE states ({_ENTRY})",
    "CREATE INDEX states_by_age ON states (used_at)",
    *_bookkeeping("states"),
]


def upgrade(version: int) -> list[str]:
    """What brings an index of that version up to date. An empty one has version 0."""
    steps = [statement for step in (_VERSION_1, _VERSION_2)[version:] for statement in step]
    return [*steps, f"PRAGMA user_version = {VERSION}"]
