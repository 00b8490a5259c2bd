-- A new store. The migrations bring an old one to the same tables.

CREATE TABLE conversations (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    project    TEXT NOT NULL,
    origin     TEXT NOT NULL,
    title      TEXT NOT NULL,
    epoch      BIGINT NOT NULL DEFAULT 0, -- rises with each new owner
    head       BIGINT NOT NULL DEFAULT 0, -- the last event's seq
    settled    BIGINT NOT NULL DEFAULT 0, -- head, when no work was last open
    updated    BIGINT NOT NULL,           -- Unix microseconds, as are all times
    chat_group TEXT NOT NULL DEFAULT '',
    address    TEXT NOT NULL DEFAULT '',  -- the chat and thread that its replies go to
    delivered  BIGINT NOT NULL DEFAULT 0, -- the last event that has been sent there
    due        INTEGER NOT NULL DEFAULT 0, -- a server should be running it
    checksum   BIGINT                     -- of the texts; NULL if erased, or made by an older process during an upgrade
);
CREATE INDEX conversations_due ON conversations (id) WHERE due = 1;
CREATE INDEX conversations_undelivered ON conversations (id) WHERE address <> '' AND delivered < head;

CREATE TABLE events (
    conversation BIGINT NOT NULL,
    seq          BIGINT NOT NULL,
    actor        TEXT NOT NULL,
    request      BIGINT NOT NULL,
    type         TEXT NOT NULL,
    version      INTEGER NOT NULL,
    time         BIGINT NOT NULL,
    node         TEXT NOT NULL,
    actor_sum    BIGINT NOT NULL,
    type_sum     BIGINT NOT NULL,
    checksum     BIGINT NOT NULL,
    payload      BLOB NOT NULL, -- last, so that a filter need not read past it
    PRIMARY KEY (conversation, seq)
);

-- Letters from other processes to a conversation's owner.
CREATE TABLE inbox (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation BIGINT NOT NULL,
    body         TEXT NOT NULL,
    reply        TEXT,
    checksum     BIGINT NOT NULL DEFAULT 0,
    reply_sum    BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE usage (
    day    TEXT NOT NULL, -- local, as YYYY-MM-DD
    model  TEXT NOT NULL,
    agent  TEXT NOT NULL,
    calls  BIGINT NOT NULL,
    input  BIGINT NOT NULL,
    output BIGINT NOT NULL,
    usd    DOUBLE PRECISION NOT NULL,
    cached BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (day, model, agent)
) WITHOUT ROWID;

-- What the model calls in flight may cost.
CREATE TABLE holds (
    id           TEXT PRIMARY KEY,
    conversation BIGINT NOT NULL,
    usd          DOUBLE PRECISION NOT NULL
);

-- Small shared records: groups, schedules, cursors.
CREATE TABLE shelves (
    shelf    TEXT NOT NULL,
    name     TEXT NOT NULL,
    record   TEXT NOT NULL,
    checksum BIGINT NOT NULL,
    PRIMARY KEY (shelf, name)
);
