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
