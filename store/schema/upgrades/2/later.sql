-- A draft that an admin has allowed for later is listed and cancelled as a reminder.
CREATE TABLE later (
    reminder INTEGER PRIMARY KEY REFERENCES reminders(id) ON DELETE CASCADE,
    session  TEXT NOT NULL,
    draft    TEXT NOT NULL
);
