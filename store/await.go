package store

import (
	"context"
	"sync"
)

// A Signal tells waiters that something they watch has been committed. The zero
// Signal is ready for use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Fire wakes everyone who waits now. Pass it to Tx.OnCommit.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Next returns a channel that the next Fire closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Await runs check now and after each Fire, until it is satisfied or ctx ends.
func (s *Store) Await(ctx context.Context, signal *Signal, check func(*Tx) (bool, error)) error {
	for {
		fired := signal.Next()
		var done bool
		err := s.View(func(tx *Tx) (err error) {
			done, err = check(tx)
			return err
		})
		if done || err != nil {
			return err
		}
		select {
		case <-fired:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
