-- SQL cannot compute the checksums, so the program goes on from here: it copies and drops old_events, and fills them in.

ALTER TABLE conversations ADD COLUMN checksum BIGINT;

-- New tables also make the writes of an older process fail, where they would otherwise pass for damage.
ALTER TABLE events RENAME TO old_events;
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
    payload      BLOB NOT NULL,
    PRIMARY KEY (conversation, seq)
);

ALTER TABLE shelves RENAME TO old_shelves;
CREATE TABLE shelves (
    shelf    TEXT NOT NULL,
    name     TEXT NOT NULL,
    record   TEXT NOT NULL,
    checksum BIGINT NOT NULL,
    PRIMARY KEY (shelf, name)
);
INSERT INTO shelves SELECT shelf, name, value, 0 FROM old_shelves;
DROP TABLE old_shelves;

-- Letters are for owners of the older version, and would be discarded by the next.
DELETE FROM inbox;
ALTER TABLE inbox ADD COLUMN checksum BIGINT NOT NULL DEFAULT 0;
ALTER TABLE inbox ADD COLUMN reply_sum BIGINT NOT NULL DEFAULT 0;
