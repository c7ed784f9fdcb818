//go:build e2e && linux

package clients

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// client is the programs of a service.
type client struct {
	workerCommand, publisherCommand []string
	// library is part of the name that the plan must give the worker's library.
	library string
	// declares is set where the worker declares the queue, without arguments.
	declares bool
}

// way is how the operator runs the migration.
type way string

const (
	alone            way = "MIGRATE alone"
	paused           way = "PAUSE_CLIENTS"
	aloneNewDefault  way = "MIGRATE and defaultQueueType"
	pausedNewDefault way = "PAUSE_CLIENTS and defaultQueueType"
)

func (w way) pauses() bool { return w == paused || w == pausedNewDefault }

func (w way) defaultQueueType() string {
	if w == aloneNewDefault || w == pausedNewDefault {
		return "quorum"
	}
	return "classic"
}

func (w way) settings() []string {
	if w.pauses() {
		return []string{"MIGRATE=true", "PAUSE_CLIENTS=true"}
	}
	return []string{"MIGRATE=true"}
}

// attempt is one migration of a running service to a quorum queue.
type attempt struct {
	*service
	client
	way
}

func TestMigrate(t *testing.T) {
	r := newRig(t)
	publisher := python("pika_publisher.py")
	java := []string{"java", "-XX:TieredStopAtLevel=1", "-cp", r.classPath(), "Worker"}
	var (
		pikaTutorial       = client{python("pika_tutorial.py"), publisher, "Pika", true}
		pikaRetry          = client{python("pika_retry.py"), publisher, "Pika", false}
		pikaRetryDeclaring = client{python("pika_retry.py", "declare"), publisher, "Pika", true}
		javaRecovering     = client{java, publisher, "RabbitMQ", false}
		javaDeclaring      = client{slices.Concat(java, []string{"declare"}), publisher, "RabbitMQ", true}
		amqplib            = client{node("amqplib_worker.js"), publisher, "amqplib", false}
	)
	const inequivalent = "inequivalent arg 'x-queue-type'"

	// The cases mostly wait, so they all run at once, whatever -parallel says.
	var cases sync.WaitGroup
	for _, c := range []struct {
		name   string
		client client
		way    way
		want   func(attempt)
	}{
		{"pika tutorial", pikaTutorial, alone, ends},
		{"pika tutorial", pikaTutorial, paused, ends},
		{"pika retrying", pikaRetry, alone, carriesOn},
		{"pika retrying", pikaRetry, paused, carriesOn},
		{"pika retrying and declaring", pikaRetryDeclaring, alone, failsWith(inequivalent)},
		{"pika retrying and declaring", pikaRetryDeclaring, paused, failsWith(inequivalent)},
		{"pika retrying and declaring", pikaRetryDeclaring, aloneNewDefault, carriesOn},
		{"Java", javaRecovering, alone, staysConnectedAndIdle},
		{"Java", javaRecovering, paused, carriesOn},
		{"Java declaring", javaDeclaring, paused, failsWith(inequivalent)},
		{"Java declaring", javaDeclaring, pausedNewDefault, carriesOn},
		{"amqplib", amqplib, alone, staysConnectedAndIdle},
		{"amqplib", amqplib, paused, ends},
		{"Celery", celery(), alone, isBlocked},
		{"Celery", celery(), paused, needsQuorumSetting(inequivalent)},
		{"Celery", celery(), pausedNewDefault, needsQuorumSetting("does not support global qos")},
	} {
		cases.Go(func() {
			t.Run(c.name+"/"+string(c.way), func(t *testing.T) {
				c.want(attempt{r.newService(t, c.client), c.client, c.way})
			})
		})
	}
	cases.Wait()
}

func celery(args ...string) client {
	program := func(role string) []string { return append(python("celery_app.py", role), args...) }
	return client{program("work"), program("publish"), "py-amqp", true}
}

func (a attempt) run(code int, mode string, settings ...string) report {
	a.t.Helper()
	return a.sprmq(a.t, code, mode, a.file("quorum", a.defaultQueueType()), append(settings, a.settings()...)...)
}

// plan checks what the operator is told beforehand, and returns the worker's connection.
func (a attempt) plan() topology.Consumer {
	plan := a.run(0, "plan")
	consumer, migration := plan.consumer(a.t), plan.replacement(a.t).Migration
	a.t.Logf("%s: %s; warnings: %q", consumer.Library, consumer.Expect, migration.Warnings)
	if consumer.User != a.workerUser || !strings.Contains(consumer.Library, a.library) || consumer.Expect == "" {
		a.t.Errorf("the plan shows %#v; want user %s, library %s and what to expect of it", consumer, a.workerUser, a.library)
	}
	if listed := slices.ContainsFunc(migration.Paused, func(u topology.PausedUser) bool { return u.Name == a.workerUser }); listed != a.pauses() {
		a.t.Errorf("the plan pauses %v, and the worker is %s", migration.Paused, a.workerUser)
	}
	if a.declares && a.defaultQueueType() == "classic" {
		wantText(a.t, strings.Join(migration.Warnings, "\n"), "406")
	}
	return consumer
}

func carriesOn(a attempt) {
	a.plan()
	if consumer := a.run(0, "apply").consumer(a.t); consumer.Missing {
		a.t.Errorf("%s is reported as missing", consumer)
	}
	a.wantQueueType("quorum")
	a.wantAllHandled()
}

// applyAndMiss wants a finished migration that fails, naming the worker.
func (a attempt) applyAndMiss() {
	connection := a.plan().Connection
	// This shortens the wait for the worker, and still leaves a busy machine time to move the messages.
	result := a.run(3, "apply", "DRAIN_TIMEOUT=12s")
	wantText(a.t, result.Error, connection)
	if consumer := result.consumer(a.t); !consumer.Missing {
		a.t.Errorf("%s is not reported as missing", consumer)
	}
	a.wantQueueType("quorum")
	a.wantNoConsumer()
}

func ends(a attempt) {
	a.applyAndMiss()
	testbroker.Eventually(a.t, "the worker ends", a.worker.hasEnded)
	a.wantRestQueued()
}

func staysConnectedAndIdle(a attempt) {
	a.applyAndMiss()
	a.worker.awaitOutput("cancelled")
	if !a.workerIsConnected() {
		a.t.Error("the worker has no connection")
	}
	a.wantRestQueued()
}

func failsWith(refusal string) func(attempt) {
	return func(a attempt) {
		a.applyAndMiss()
		a.worker.awaitOutput(refusal)
		a.wantRestQueued()
	}
}

func isBlocked(a attempt) {
	for _, mode := range []string{"plan", "apply"} {
		blocker := a.run(2, mode).replacement(a.t).Blocked
		if blocker == nil {
			a.t.Fatalf("%s does not block the queue", mode)
		}
		wantText(a.t, blocker.String(), "PAUSE_CLIENTS", "directPublishers: false")
	}
	a.wantQueueType("classic")
	a.wantAllHandled()
}

// needsQuorumSetting starts Celery again with task_default_queue_type, and wants it to work off what the old worker left.
func needsQuorumSetting(refusal string) func(attempt) {
	return func(a attempt) {
		a.applyAndMiss()
		oldWorker, oldPublisher := a.worker, a.publisher
		oldWorker.awaitOutput(refusal)
		oldWorker.stop()
		oldPublisher.stop()
		a.start(celery("quorum"))
		a.wantAllHandled()
		a.wantAmong(oldPublisher.confirmed(), func() []string { return slices.Concat(oldWorker.handled(), a.worker.handled()) })
	}
}
