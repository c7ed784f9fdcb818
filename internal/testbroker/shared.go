package testbroker

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// sharedVariable hands one broker to every test package that `with` runs.
const sharedVariable = "SPRMQ_TEST_BROKER"

var shared struct {
	once   sync.Once
	broker *Broker
	err    error
}

// Main is the TestMain of a package that uses a broker.
func Main(m *testing.M) {
	ClearEnvironment()
	code := m.Run()
	CloseShared()
	os.Exit(code)
}

// ClearEnvironment drops the caller's settings, which may name a broker that matters.
func ClearEnvironment() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, rmq.EnvPrefix) {
			_ = os.Unsetenv(name)
		}
	}
}

// CloseShared ends the shared broker, if this process started it.
func CloseShared() {
	if shared.broker != nil && shared.broker.node != nil {
		shared.broker.Close()
	}
}

// Shared returns the broker that all tests share. Keep to vhosts and users of
// your own on it; a test that kills a broker or raises an alarm uses Start.
func Shared(t testing.TB) *Broker {
	t.Helper()
	shared.once.Do(func() {
		if handed := os.Getenv(sharedVariable); handed != "" {
			shared.err = json.Unmarshal([]byte(handed), &shared.broker)
		} else {
			shared.broker, shared.err = Launch(Options{})
		}
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.broker
}

// Start gives the test a broker of its own.
func Start(t testing.TB, options Options) *Broker {
	t.Helper()
	b, err := Launch(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// Handover is the variable that makes Shared return b in a child process.
func (b *Broker) Handover() string {
	encoded, _ := json.Marshal(b)
	return fmt.Sprintf("%s=%s", sharedVariable, encoded)
}
