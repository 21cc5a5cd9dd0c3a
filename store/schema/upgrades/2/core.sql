DROP INDEX deliveries_guests;
DROP INDEX deliveries_binding;
ALTER TABLE deliveries DROP COLUMN binds;

-- What the owner writes in the self-chat between these times needs no @claude.
ALTER TABLE routes ADD COLUMN open_from INTEGER NOT NULL DEFAULT 0;
ALTER TABLE routes ADD COLUMN open_until INTEGER NOT NULL DEFAULT 0;

DROP INDEX outbox_answers;
CREATE INDEX outbox_answers ON outbox (chat, posted_at) WHERE purpose IN ('reply', 'mirrored', 'answer');

-- The most that an answer can give: no, yes or always.
ALTER TABLE prompts ADD COLUMN offer TEXT NOT NULL DEFAULT 'yes';

ALTER TABLE doubts RENAME TO unverified;

-- How far a turn has come with a pushed message: 0 not yet, 1 taken, 2 begun.
ALTER TABLE deliveries ADD COLUMN progress INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN pushed_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN media_error TEXT NOT NULL DEFAULT '';
ALTER TABLE deliveries RENAME COLUMN note TO text;
ALTER TABLE deliveries RENAME COLUMN aside TO no_reply;
UPDATE deliveries SET media_error = text, text = '' WHERE stage < 4 AND kind IN ('image', 'voice');
CREATE INDEX deliveries_guests ON deliveries (chat, pushed_at) WHERE role = 'guest' AND pushed_at > 0 AND NOT no_reply;
CREATE INDEX deliveries_listed ON deliveries (seen_by) WHERE seen_by != '';

-- Who was in the chat when an admin was shown the draft, as JSON.
ALTER TABLE outbox ADD COLUMN people TEXT;

ALTER TABLE prompts ADD COLUMN other_call TEXT;
CREATE INDEX prompts_other_call ON prompts (other_call);

-- The chat that has sent /away, if one has.
CREATE TABLE away (
    chat  INTEGER PRIMARY KEY REFERENCES peers(id) ON DELETE CASCADE,
    since INTEGER NOT NULL
);
