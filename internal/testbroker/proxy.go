package testbroker

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy stands on loopback between a client and one port of a test broker, and
// does to their connections what networks do.
type Proxy struct {
	listener net.Listener
	target   string
	latency  atomic.Int64
	running  sync.WaitGroup

	mu      sync.Mutex
	links   map[*link]bool
	flowing chan struct{} // closed unless stalled
	refuse  bool
}

// link is one proxied connection.
type link struct {
	client, server *net.TCPConn
	cut            func()
	ended          chan struct{}
	halfClosed     atomic.Bool
}

// NewProxy forwards to a port on loopback. The caller must Close it.
func NewProxy(port int) (*Proxy, error) {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: loopback(port), links: map[*link]bool{}, flowing: make(chan struct{})}
	close(p.flowing)
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client.(*net.TCPConn)) })
		}
	})
	return p, nil
}

// StartProxy is NewProxy for the length of a test.
func StartProxy(t testing.TB, port int) *Proxy {
	t.Helper()
	p, err := NewProxy(port)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Address is the host:port to give the client.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// SetLatency delays each direction by oneWay. It does not limit throughput.
func (p *Proxy) SetLatency(oneWay time.Duration) { p.latency.Store(int64(oneWay)) }

// Connections counts those that are open.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Cut resets every open connection, and loses what was on its way.
func (p *Proxy) Cut() { p.each(func(l *link) { l.cut() }) }

// HalfClose ends what each client reads. What it writes still reaches the broker.
func (p *Proxy) HalfClose() {
	p.each(func(l *link) {
		l.halfClosed.Store(true)
		_ = l.client.CloseWrite()
	})
}

// Stall holds all traffic, that of new connections too, until Resume.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.flowing:
		p.flowing = make(chan struct{})
	default:
	}
}

// Refuse cuts every connection, and each new one until Resume.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	p.refuse = true
	p.mu.Unlock()
	p.Cut()
}

// Resume ends a Stall or a Refuse.
func (p *Proxy) Resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse = false
	select {
	case <-p.flowing:
	default:
		close(p.flowing)
	}
}

// Close cuts every connection and waits for the proxy's goroutines.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Refuse()
	p.running.Wait()
}

func (p *Proxy) each(do func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		do(l)
	}
}

func (p *Proxy) serve(client *net.TCPConn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	l := &link{client: client, server: server.(*net.TCPConn), ended: make(chan struct{})}
	l.cut = sync.OnceFunc(func() {
		close(l.ended)
		for _, side := range []*net.TCPConn{l.client, l.server} {
			_ = side.SetLinger(0)
			_ = side.Close()
		}
	})
	p.mu.Lock()
	if p.links[l] = true; p.refuse {
		l.cut()
	}
	p.mu.Unlock()

	var directions sync.WaitGroup
	directions.Go(func() { p.pump(l, l.client, l.server) })
	directions.Go(func() { p.pump(l, l.server, l.client) })
	directions.Wait()
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

type chunk struct {
	data []byte
	due  time.Time
}

// pump reads ahead of its writes, so that latency overlaps as it does on a wire.
func (p *Proxy) pump(l *link, from, to *net.TCPConn) {
	chunks := make(chan chunk, 4096)
	p.running.Go(func() {
		defer close(chunks)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			p.awaitFlow(l) // a stall stops the reading too, so that the sender's buffers fill
			if err != nil {
				return
			}
			chunks <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(p.latency.Load()))}
		}
	})
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		p.awaitFlow(l)
		if _, err := to.Write(c.data); err != nil && (to != l.client || !l.halfClosed.Load()) {
			l.cut()
		}
	}
	_ = to.CloseWrite()
}

func (p *Proxy) awaitFlow(l *link) {
	p.mu.Lock()
	flowing := p.flowing
	p.mu.Unlock()
	select {
	case <-flowing:
	case <-l.ended:
	}
}
