package store

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"time"
)

// millis is a time in a column, as Unix milliseconds. The zero time is 0.
type millis time.Time

func (m millis) Value() (driver.Value, error) {
	if time.Time(m).IsZero() {
		return int64(0), nil
	}
	return time.Time(m).UnixMilli(), nil
}

func (m *millis) Scan(column any) error {
	n, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", column)
	}
	if n != 0 {
		*m = millis(time.UnixMilli(n))
	}
	return nil
}

// asJSON is a value in a column, as JSON text. NULL leaves the value as it is.
type asJSON struct{ value any }

func (j asJSON) Value() (driver.Value, error) {
	text, err := json.Marshal(j.value)
	return string(text), err
}

func (j asJSON) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return nil
	}
	return json.Unmarshal([]byte(text), j.value)
}
