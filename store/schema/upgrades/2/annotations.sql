-- What few messages have lies beside them, and goes when they go.

-- Each person's latest reaction to a message, and latest vote in a poll.
CREATE TABLE responses (
	message INTEGER NOT NULL REFERENCES messages (seq) ON DELETE CASCADE,
	sender  INTEGER NOT NULL REFERENCES peers (id) ON DELETE CASCADE,
	kind    TEXT NOT NULL,    -- reaction or vote
	value   BLOB NOT NULL,    -- the emoji, or the options' hashes; empty once taken back
	at      INTEGER NOT NULL, -- milliseconds
	PRIMARY KEY (message, sender, kind)
) WITHOUT ROWID;
CREATE INDEX responses_by_sender ON responses (sender);

-- A reply's own account of a message that the archive lacks.
CREATE TABLE quotes (
	message INTEGER PRIMARY KEY REFERENCES messages (seq) ON DELETE CASCADE,
	id      TEXT NOT NULL,
	author  INTEGER NOT NULL REFERENCES peers (id) ON DELETE CASCADE,
	from_me INTEGER NOT NULL,
	kind    TEXT NOT NULL,
	text    TEXT NOT NULL
);
CREATE INDEX quotes_by_id ON quotes (id);
CREATE INDEX quotes_by_author ON quotes (author);

-- The protobuf of a message that could not be shown.
CREATE TABLE originals (
	message INTEGER PRIMARY KEY REFERENCES messages (seq) ON DELETE CASCADE,
	bytes   BLOB NOT NULL
);
