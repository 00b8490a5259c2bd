CREATE TABLE conversations (
    id      INTEGER PRIMARY KEY,
    name    TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    origin  TEXT NOT NULL,
    title   TEXT NOT NULL,
    epoch   BIGINT NOT NULL DEFAULT 0, -- rises with each new owner
    head    BIGINT NOT NULL DEFAULT 0, -- the last event's seq
    settled BIGINT NOT NULL DEFAULT 0, -- head, when no work was last open
    updated BIGINT NOT NULL            -- Unix microseconds, as are all times
);

CREATE TABLE events (
    conversation BIGINT NOT NULL,
    seq          BIGINT NOT NULL,
    actor        TEXT NOT NULL,
    request      BIGINT NOT NULL,
    type         TEXT NOT NULL,
    version      INTEGER NOT NULL,
    time         BIGINT NOT NULL,
    node         TEXT NOT NULL,
    payload      BLOB NOT NULL,
    PRIMARY KEY (conversation, seq)
);

-- Letters from other processes to a conversation's owner.
CREATE TABLE inbox (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation BIGINT NOT NULL,
    body         TEXT NOT NULL
);

CREATE TABLE usage (
    day    TEXT NOT NULL, -- local, as YYYY-MM-DD
    model  TEXT NOT NULL,
    agent  TEXT NOT NULL,
    calls  BIGINT NOT NULL,
    input  BIGINT NOT NULL,
    output BIGINT NOT NULL,
    usd    DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (day, model, agent)
) WITHOUT ROWID;
