-- Chats that were cleared on the phone. Nothing up to that time comes back with a
-- redelivery or with history. A merge may leave a chat with two rows.
CREATE TABLE clearings (
	chat    INTEGER NOT NULL REFERENCES peers (id) ON DELETE CASCADE,
	through INTEGER NOT NULL, -- seconds
	PRIMARY KEY (chat, through)
) WITHOUT ROWID;
