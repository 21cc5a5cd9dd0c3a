-- A draft that an admin has allowed for later is listed and cancelled as a reminder.
CREATE TABLE later (
    reminder  INTEGER PRIMARY KEY REFERENCES reminders(id) ON DELETE CASCADE,
    recipient INTEGER NOT NULL REFERENCES peers(id),
    session   TEXT NOT NULL,
    draft     TEXT NOT NULL
);
