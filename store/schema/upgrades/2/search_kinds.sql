-- Files each message that is not text under its kind too, as kindToken spells it.
INSERT INTO search (rowid, tokens)
SELECT time << 28 | seq, '=' || replace(kind, '-', '_') FROM messages WHERE kind != '' ORDER BY 1;
