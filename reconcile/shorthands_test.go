package reconcile_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
)

func TestShorthandsCarryMessages(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding(`unroutable: true
queueDefaults: {type: quorum}
exchanges: [{name: in}]
queues:
- {name: later, delay: 300ms, bindings: [{exchange: in, routingKey: later.*}]}
- {name: fanout, ttl: 1ms, type: classic, deadLetter: {exchangeType: fanout}, bindings: [in]}
- {name: topic, ttl: 1ms, type: classic, deadLetter: {exchangeType: topic}, bindings: [in]}
- {name: headers, ttl: 1ms, type: classic, deadLetter: {exchangeType: headers}, bindings: [in]}`)
	s.converge()
	channel := s.channel()
	for key, queue := range map[string]string{"lost": "unroutable", "fanout": "fanout.dlq", "topic": "topic.dlq", "headers": "headers.dlq"} {
		testbroker.Publish(t, channel, "in", key, amqp.Publishing{Body: []byte(key)})
		s.awaitMessage(queue, key)
	}

	deliveries, err := channel.Consume("later", "", true, false, false, false, nil)
	must(t, err)
	sent := time.Now()
	testbroker.Publish(t, channel, "in", "later.on", amqp.Publishing{})
	select {
	case delivery := <-deliveries:
		if waited := time.Since(sent); delivery.RoutingKey != "later.on" || waited < 290*time.Millisecond {
			t.Errorf("it came after %s with the key %q", waited, delivery.RoutingKey)
		}
	case <-time.After(time.Minute):
		t.Error("the delayed message never came")
	}
}

func TestPlanSaysWhenPartitionsRemapKeys(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	notesFor := func(count string) string {
		return strings.Join(s.holding("queues: [{name: q, partitions: "+count+"}]").run(reconcile.Plan, nil).Plans[0].Notes, "\n")
	}
	first := notesFor("4")
	s.holding("queues: [{name: q, partitions: 4}]").converge()
	for count, want := range map[string]string{"8": "from 4 to 8 partitions, which remaps about 50%", "5": "about 80%", "2": "from q.p2 on are decommissioned"} {
		if got := notesFor(count); !strings.Contains(got, want) {
			t.Errorf("%s partitions gave %q", count, got)
		}
	}
	same := notesFor("4")
	s.api(http.MethodDelete, "", "queues", "q.p1")
	if notes := first + same + notesFor("4"); notes != "" {
		t.Errorf("with no new count: %s", notes)
	}
}
