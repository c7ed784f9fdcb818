package migrate_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// These make the test binary a run of its own, to be killed or measured.
const (
	childVariable = "SPRMQ_TEST_APPLY"
	pauseVariable = "SPRMQ_TEST_PAUSE"
	// killVariable holds a part of the step after which the run kills itself.
	killVariable = "SPRMQ_TEST_KILL_AT"
	// peekVariable names a queue to look through, in place of applying.
	peekVariable = "SPRMQ_TEST_PEEK"
)

func (s site) child(settings ...string) *exec.Cmd {
	child := exec.Command(os.Args[0])
	settings = append(settings, childVariable+"="+string(s.YAML), fmt.Sprint(pauseVariable, "=", s.PauseClients), rmq.EnvPrefix+"AMQP_VHOST="+s.vhost)
	child.Env = slices.Concat(os.Environ(), s.broker.Environment(), settings)
	return child
}

func runAsChild(file string) {
	s := site{Options: reconcile.Options{YAML: []byte(file), Migrate: true, PauseClients: os.Getenv(pauseVariable) == "true"}}
	s.Logger = slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if mark := os.Getenv(killVariable); mark != "" {
		s = s.onStep(func(step string) {
			if self, err := os.FindProcess(os.Getpid()); err == nil && strings.Contains(step, mark) && self.Kill() == nil {
				select {}
			}
		})
	}
	var err error
	if s.Queues = strings.Fields(os.Getenv(peekVariable)); len(s.Queues) > 0 {
		_, _, err = reconcile.Peek(context.Background(), s.Options, reconcile.Selection{ErrorText: "none has this"})
	} else {
		_, err = reconcile.Apply(context.Background(), s.Options)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Println("ended:", err, "heap:", memory.HeapSys)
}
