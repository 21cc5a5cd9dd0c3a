-- The reminder's text is work for Claude, to which its chat's admin has said yes.
ALTER TABLE reminders ADD COLUMN run INTEGER NOT NULL DEFAULT 0;
