
-- One for each process that has the store open. Deleting it frees all that the process held.
CREATE TABLE leases (
    id      TEXT PRIMARY KEY,
    process TEXT NOT NULL, -- the application_name of its connections
    renewed TIMESTAMPTZ NOT NULL
);

CREATE TABLE locks (
    name  TEXT PRIMARY KEY,
    lease TEXT NOT NULL REFERENCES leases ON DELETE CASCADE,
    token TEXT NOT NULL -- makes it safe to repeat the taking or the release
);
CREATE INDEX locks_lease ON locks (lease);

-- The processes that are members of the cluster.
CREATE TABLE nodes (
    name    TEXT PRIMARY KEY,
    lease   TEXT NOT NULL REFERENCES leases ON DELETE CASCADE,
    address TEXT NOT NULL,
    home    TEXT NOT NULL,
    project TEXT NOT NULL,
    kinds   TEXT NOT NULL, -- a JSON array
    state   TEXT NOT NULL
);
