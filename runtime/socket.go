package runtime

import (
	"bufio"
	"net"
	"sync"
	"time"
)

const (
	socketReadBytes  = 64 << 10
	socketWriteBytes = 256 << 10
	// socketLinger is how long Close waits for the last frames to leave.
	socketLinger = time.Second
)

// socket stands between the AMQP library and the network. The library makes a
// system call for every frame; here, all that is written during one call leaves
// in the next, so a lone frame waits for nothing and a busy connection makes few.
type socket struct {
	net.Conn
	reader *bufio.Reader

	mu       sync.Mutex
	changed  sync.Cond
	pending  []byte
	err      error
	deadline *time.Timer
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn, reader: bufio.NewReaderSize(conn, socketReadBytes)}
	s.changed.L = &s.mu
	go s.flush()
	return s
}

// Read ends the writers too when it fails. The library would wait for them
// before it closed the connection, for ever if the peer has stopped reading.
func (s *socket) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	if err != nil {
		s.abort(err)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && len(s.pending) >= socketWriteBytes {
		s.changed.Wait()
	}
	if s.err != nil {
		return 0, s.err
	}
	s.pending = append(s.pending, p...)
	s.changed.Broadcast()
	return len(p), nil
}

func (s *socket) flush() {
	var batch []byte
	for {
		s.mu.Lock()
		for s.err == nil && len(s.pending) == 0 {
			s.changed.Wait()
		}
		batch, s.pending = s.pending, batch[:0]
		s.changed.Broadcast()
		s.mu.Unlock()
		if len(batch) == 0 {
			s.abort(net.ErrClosed)
			return
		}
		if _, err := s.Conn.Write(batch); err != nil {
			s.abort(err)
			return
		}
	}
}

// SetDeadline is how CloseDeadline bounds its wait. A plain deadline would not
// hold: the library moves it on whenever a heartbeat arrives.
func (s *socket) SetDeadline(at time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadline != nil {
		s.deadline.Stop()
	}
	if !at.IsZero() {
		s.deadline = time.AfterFunc(time.Until(at), func() { s.abort(net.ErrClosed) })
	}
	return nil
}

// Close lets what is pending leave first.
func (s *socket) Close() error {
	s.fail(net.ErrClosed)
	return s.SetWriteDeadline(time.Now().Add(socketLinger))
}

func (s *socket) abort(err error) {
	s.fail(err)
	_ = s.Conn.Close()
}

func (s *socket) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
	s.changed.Broadcast()
}
