package migrate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func TestAConsumerThatDoesNotComeBackIsNamed(t *testing.T) {
	t.Parallel()
	old := newSite(t, routed("deadLetter: {}, type: classic"))
	app := old.asApp()
	app.Connection.ConnectionName = "stubborn"
	conn, err := app.dial()
	must(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	must(t, err)
	_, err = channel.Consume("jobs", "", true, false, false, false, nil)
	must(t, err)
	app.Connection.ConnectionName = "faithful"
	app.subscribe("jobs")
	testbroker.Eventually(t, "both consume", func() bool {
		state, err := channel.QueueDeclarePassive("jobs", false, false, false, false, nil)
		return err == nil && state.Consumers == 2
	})

	changed := old.holding(routed("deadLetter: {}, type: quorum"))
	changed.DrainTimeout = 8 * time.Second
	planned := changed.run(reconcile.Plan, nil, "will be refused (406)").Plans[0].Changes[0].Migration.Consumers
	if len(planned) != 2 || planned[0].Library == "" || planned[0].Expect == "" {
		t.Fatalf("the plan lists %+v", planned)
	}
	result, err := reconcile.Apply(t.Context(), changed.Options)
	if told := fmt.Sprint(err); !holdsAll(told, []string{"1 consumer did not come back", "stubborn", "restart"}) || strings.Contains(told, "faithful") {
		t.Errorf("got %v", err)
	}
	for _, consumer := range result.Plans[0].Changes[0].Migration.Consumers {
		if consumer.Missing != (consumer.Name == "stubborn") {
			t.Errorf("the report has %+v", consumer)
		}
	}
	changed.run(reconcile.Drift, nil)
}

func TestTheDefaultQueueTypeChangesWithTheSwap(t *testing.T) {
	t.Parallel()
	old := newSite(t, "defaultQueueType: classic\n"+routed("type: classic"))
	declare := func() error {
		_, err := old.channel().QueueDeclare("jobs", true, false, false, false, nil)
		return err
	}
	old.holding("defaultQueueType: quorum\n" + routed("type: quorum")).onStep(func(step string) {
		if strings.HasPrefix(step, "prove") || holdsAll(step, []string{"create binding", "return -> jobs"}) {
			if err := declare(); err != nil {
				t.Errorf("at %q a client's plain declaration got %v", step, err)
			}
		}
	}).converge()
}

func TestTheReportGivesWhatWasMoved(t *testing.T) {
	t.Parallel()
	old := newSite(t, routed("type: quorum"))
	old.traffic("in", "k").fill(50)
	changed := old.holding(routed("type: classic"))
	testbroker.Eventually(t, "the statistics show the backlog", func() bool {
		return testbroker.Get[struct{ Messages int }](t, old.broker, testbroker.Path("queues", old.vhost, "jobs")).Messages == 50
	})
	old.take("jobs")
	testbroker.Publish(t, old.channel(), "in", "k", make([]amqp.Publishing, 3)...)
	if moved := changed.run(reconcile.Apply, nil, "Phase:done").Plans[0].Changes[0].Migration.Moved; *moved != 3 {
		t.Errorf("it says that it moved %d messages", *moved)
	}
}

func TestAClientThatDeclaresInTheGapGetsItsMessagesBack(t *testing.T) {
	t.Parallel()
	old := newSite(t, routed("type: classic"))
	tr := old.traffic("in", "k").fill(100).start(1, 10*time.Millisecond)
	old.holding(routed("type: quorum")).onStep(func(step string) {
		if strings.HasPrefix(step, "delete queue jobs") {
			_, err := old.channel().QueueDeclare("jobs", true, false, false, false, nil)
			must(t, err)
		}
	}).run(reconcile.Apply, reconcile.ErrBlocked, "a client declared it the old way")
	old.wantNoHelpers()
	old.run(reconcile.Drift, nil)
	tr.wantOnce("jobs")
}
