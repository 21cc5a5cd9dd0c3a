-- What the holder would otherwise keep in memory. It is here so that the next
-- holder carries on where the last one died. Times are Unix milliseconds.

-- Every admitted message, in order of arrival. A finished row stays for as long
-- as WhatsApp might send its message again. The text is in the archive alone,
-- so edits and deletions apply before every push.
CREATE TABLE deliveries (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    chat       INTEGER NOT NULL REFERENCES peers(id) ON DELETE CASCADE,
    sender     INTEGER NOT NULL REFERENCES peers(id) ON DELETE CASCADE,
    message_id TEXT    NOT NULL,
    target     TEXT    NOT NULL,
    kind       TEXT    NOT NULL,
    role       TEXT    NOT NULL,
    row        INTEGER NOT NULL,
    note       TEXT    NOT NULL,
    skipped    INTEGER NOT NULL,
    aside      INTEGER NOT NULL,
    prepared   INTEGER NOT NULL,
    sent_at    INTEGER NOT NULL,
    fresh_at   INTEGER NOT NULL,
    moved_at   INTEGER NOT NULL,
    stage      INTEGER NOT NULL,
    session    TEXT    NOT NULL,
    seq        INTEGER NOT NULL,
    pushes     INTEGER NOT NULL,
    offered    INTEGER NOT NULL,
    project    TEXT    NOT NULL,
    prompt     INTEGER NOT NULL,
    seen_by    TEXT    NOT NULL,
    told       INTEGER NOT NULL DEFAULT 0, -- its chat knows that it is stuck at this stage
    binds      INTEGER NOT NULL DEFAULT 0, -- a guest's that was seen in a list, and is not answered yet
    UNIQUE (message_id, sender, chat, target)
);
CREATE INDEX deliveries_live ON deliveries (stage, chat) WHERE stage < 4;
CREATE INDEX deliveries_untold ON deliveries (stage, chat) WHERE stage < 4 AND NOT told AND NOT aside;
CREATE INDEX deliveries_guests ON deliveries (session) WHERE stage = 3 AND role = 'guest';
CREATE INDEX deliveries_binding ON deliveries (session) WHERE binds;
CREATE INDEX deliveries_asides ON deliveries (session) WHERE stage = 3 AND aside;

CREATE TABLE routes (
    chat         INTEGER PRIMARY KEY REFERENCES peers(id) ON DELETE CASCADE,
    project      TEXT    NOT NULL,
    chosen       TEXT    NOT NULL,
    spoke        TEXT    NOT NULL,
    label        TEXT    NOT NULL,
    last_row     INTEGER NOT NULL,
    told         TEXT    NOT NULL,
    told_at      INTEGER NOT NULL
);

CREATE TABLE sessions (
    id    TEXT PRIMARY KEY,
    state TEXT NOT NULL -- JSON
);

CREATE TABLE outbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    chat       INTEGER NOT NULL REFERENCES peers(id) ON DELETE CASCADE,
    message_id TEXT    NOT NULL UNIQUE,
    purpose    TEXT    NOT NULL,
    session    TEXT    NOT NULL,
    prompt     INTEGER NOT NULL,
    content    TEXT,             -- JSON, while it waits
    failure    TEXT,             -- JSON, if it will never go
    posted_at  INTEGER NOT NULL,
    copy       BLOB,             -- as it went, while a phone may ask for it again
    copy_of    TEXT,             -- the message whose text that is: this one, or the one it edits
    copy_until INTEGER
);
CREATE INDEX outbox_copies ON outbox (copy_of) WHERE copy IS NOT NULL;
CREATE INDEX outbox_copies_due ON outbox (copy_until) WHERE copy IS NOT NULL;
CREATE INDEX outbox_waiting ON outbox (chat) WHERE content IS NOT NULL;
CREATE INDEX outbox_answers ON outbox (chat, posted_at) WHERE purpose IN ('answer', 'mirrored');
CREATE INDEX outbox_prompts ON outbox (prompt) WHERE prompt > 0;

CREATE TABLE prompts (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    kind       TEXT    NOT NULL,
    code       TEXT    NOT NULL,
    call       TEXT    UNIQUE,
    session    TEXT    NOT NULL,
    title      TEXT    NOT NULL,
    tail       TEXT    NOT NULL,
    subject    TEXT,             -- JSON, while it is open
    awaited    INTEGER NOT NULL,
    outcome    TEXT    NOT NULL,
    answer     TEXT    NOT NULL,
    asked_at   INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
);
CREATE INDEX prompts_open ON prompts (id) WHERE outcome = '';
CREATE INDEX prompts_codes ON prompts (code);

CREATE TABLE reminders (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    call   TEXT    NOT NULL UNIQUE,
    chat   INTEGER NOT NULL REFERENCES peers(id) ON DELETE CASCADE,
    text   TEXT    NOT NULL,
    due_at INTEGER NOT NULL,
    days   INTEGER NOT NULL,
    clock  INTEGER NOT NULL
);

CREATE TABLE templates (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    text TEXT NOT NULL
);

-- WhatsApp's answers about the numbers in access.json.
CREATE TABLE spellings (
    typed    TEXT PRIMARY KEY,
    number   TEXT    NOT NULL, -- empty: not on WhatsApp
    asked_at INTEGER NOT NULL
);

-- Messages whose sender may be one of those numbers, until WhatsApp has answered.
-- They may as well be a stranger's, so nothing searches or shows them.
CREATE TABLE doubts (
    id         INTEGER PRIMARY KEY,
    chat       INTEGER NOT NULL REFERENCES peers(id) ON DELETE CASCADE,
    sender     INTEGER NOT NULL REFERENCES peers(id) ON DELETE CASCADE,
    about      TEXT    NOT NULL, -- the message's id, or that of the one it changes
    message    TEXT    NOT NULL, -- JSON
    expires_at INTEGER           -- if it disappears
);
CREATE INDEX doubts_senders ON doubts (chat, sender, about);
CREATE INDEX doubts_due ON doubts (expires_at) WHERE expires_at IS NOT NULL;

-- The last refusal in each chat.
CREATE TABLE refusals (
    chat   INTEGER PRIMARY KEY REFERENCES peers(id) ON DELETE CASCADE,
    reason TEXT    NOT NULL,
    at     INTEGER NOT NULL
);

-- Warnings that the admins have had.
CREATE TABLE warnings (
    subject TEXT PRIMARY KEY,
    at      INTEGER NOT NULL
);
