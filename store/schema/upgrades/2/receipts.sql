-- When WhatsApp accepted a send, and whether a phone has said that it has it.
ALTER TABLE outbox ADD COLUMN sent_at INTEGER;
ALTER TABLE outbox ADD COLUMN received INTEGER NOT NULL DEFAULT 0;
CREATE INDEX outbox_unconfirmed ON outbox (sent_at) WHERE sent_at IS NOT NULL AND NOT received;

-- WhatsApp refused this as a first message, so its chat is not tried before then.
ALTER TABLE outbox ADD COLUMN barred_until INTEGER;
CREATE INDEX outbox_barred ON outbox (barred_until) WHERE barred_until IS NOT NULL;
