ALTER TABLE conversations ADD COLUMN chat_group TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN address TEXT NOT NULL DEFAULT '';    -- the chat and thread that its replies go to
ALTER TABLE conversations ADD COLUMN delivered BIGINT NOT NULL DEFAULT 0; -- the last event that has been sent there
ALTER TABLE conversations ADD COLUMN due INTEGER NOT NULL DEFAULT 0;      -- a server should be running it
CREATE INDEX conversations_due ON conversations (id) WHERE due = 1;
CREATE INDEX conversations_undelivered ON conversations (id) WHERE address <> '' AND delivered < head;

ALTER TABLE inbox ADD COLUMN reply TEXT;

ALTER TABLE usage ADD COLUMN cached BIGINT NOT NULL DEFAULT 0;

-- What the model calls in flight may cost.
CREATE TABLE holds (
    id           TEXT PRIMARY KEY,
    conversation BIGINT NOT NULL,
    usd          DOUBLE PRECISION NOT NULL
);

-- Small shared records: groups, schedules, cursors.
CREATE TABLE shelves (
    shelf TEXT NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (shelf, name)
);
