-- People and groups. Every column that references this table follows a merge.
CREATE TABLE peers (
	id            INTEGER PRIMARY KEY AUTOINCREMENT,
	jid           TEXT UNIQUE,                -- the number or the group
	lid           TEXT UNIQUE,
	name          TEXT NOT NULL DEFAULT '',   -- address book or subject
	push_name     TEXT NOT NULL DEFAULT '',
	folded_name   TEXT NOT NULL DEFAULT '',   -- fold() of the name that is shown
	unread        INTEGER NOT NULL DEFAULT 0,
	last_row      INTEGER NOT NULL DEFAULT 0, -- Row of the chat's newest message
	has_written   INTEGER NOT NULL DEFAULT 0,
	timer         INTEGER NOT NULL DEFAULT 0, -- seconds
	timer_at      INTEGER NOT NULL DEFAULT 0,
	noted_id      TEXT NOT NULL DEFAULT '',   -- the newest message that was not kept
	noted_at      INTEGER NOT NULL DEFAULT 0,
	noted_from_me INTEGER NOT NULL DEFAULT 0,
	CHECK (jid IS NOT NULL OR lid IS NOT NULL)
);
CREATE INDEX peers_by_activity ON peers (last_row) WHERE last_row > 0;

CREATE TABLE members (
	chat   INTEGER NOT NULL REFERENCES peers (id) ON DELETE CASCADE,
	member INTEGER NOT NULL REFERENCES peers (id) ON DELETE CASCADE,
	admin  INTEGER NOT NULL,
	PRIMARY KEY (chat, member)
) WITHOUT ROWID;
CREATE INDEX members_by_person ON members (member);

-- In order of arrival, so that importing old history only appends. A message's
-- Row is time << 28 | seq.
CREATE TABLE messages (
	seq        INTEGER PRIMARY KEY AUTOINCREMENT CHECK (seq < 1 << 28),
	chat       INTEGER NOT NULL REFERENCES peers (id) ON DELETE CASCADE,
	-- A peer too. A foreign key would need an index of its own, and the search
	-- index already lists each sender's messages.
	sender     INTEGER NOT NULL,
	time       INTEGER NOT NULL, -- seconds
	id         BLOB NOT NULL,    -- see packID
	digest     INTEGER NOT NULL, -- of id: half the size to index
	flags      INTEGER NOT NULL,
	expires    INTEGER,          -- seconds
	edited_at  INTEGER NOT NULL DEFAULT 0, -- milliseconds
	kind       TEXT NOT NULL,    -- '' for text
	reply_to   BLOB NOT NULL,
	album      TEXT NOT NULL,
	text       TEXT NOT NULL,
	media_name TEXT NOT NULL,
	media_mime TEXT NOT NULL,
	media_size INTEGER NOT NULL,
	media_file TEXT NOT NULL,
	media_ref  BLOB
);
CREATE INDEX messages_by_time ON messages (chat, time);
CREATE INDEX messages_by_id ON messages (chat, digest);
CREATE INDEX messages_by_expiry ON messages (expires) WHERE expires IS NOT NULL;

-- What was deleted for everyone, and must not come back with a redelivery or
-- with history.
CREATE TABLE deletions (
	chat   INTEGER NOT NULL REFERENCES peers (id) ON DELETE CASCADE,
	id     BLOB NOT NULL,
	digest INTEGER NOT NULL,
	sender INTEGER REFERENCES peers (id) ON DELETE CASCADE, -- NULL: whoever sent it
	UNIQUE (chat, id, sender)
);
CREATE INDEX deletions_by_sender ON deletions (sender);

-- The rowid is the message's Row. index.go says what the tokens are.
CREATE VIRTUAL TABLE search USING fts5 (
	tokens, content = '', columnsize = 0, detail = none,
	tokenize = "ascii tokenchars '_#@='"
);
INSERT INTO search (search, rank) VALUES ('secure-delete', 1);
-- Merging eight segments at a time, not four, rewrites each entry less often.
INSERT INTO search (search, rank) VALUES ('automerge', 8);
CREATE VIRTUAL TABLE search_tokens USING fts5vocab (search, instance);
