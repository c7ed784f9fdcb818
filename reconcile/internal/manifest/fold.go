package manifest

import (
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	"github.com/sphere-rabbitmq/sprmq/runtime/wire"
)

// folder finds the blocks that would generate a topology's objects. It only
// guesses: a guess stands where the real expander turns it into those very objects.
type folder struct {
	topology *topology.Topology
	// routes gives the queue that an exchange's key leads to, by {vhost, exchange, key}.
	routes map[[3]string]*topology.Queue
	// generated holds the objects that a folded block stands for.
	generated map[topology.Ref]bool
}

func newFolder(t *topology.Topology) *folder {
	f := &folder{t, map[[3]string]*topology.Queue{}, map[topology.Ref]bool{}}
	for binding := range topology.All[*topology.Binding](t) {
		route := [3]string{binding.VHost, binding.Exchange, binding.RoutingKey}
		if queue := t.Queue(binding.VHost, binding.Destination); queue != nil && !binding.ToExchange {
			if known := f.routes[route]; known == nil || queue.Name < known.Name { // whatever order the broker lists them in
				f.routes[route] = queue
			}
		}
	}
	return f
}

func (f *folder) queue(queue *topology.Queue) *Queue {
	entry := &Queue{Name: queue.Name, Type: queue.Type, Durable: falseOrNil(queue.Durable), AutoDelete: queue.AutoDelete, Arguments: queue.Arguments}
	entry.RenamedFrom, entry.DirectPublishers = queue.RenamedFrom, falseOrNil(!queue.NoDirectPublishers)
	if entry.TTL = ttlOf(queue); entry.TTL != 0 {
		entry.Arguments = entry.Arguments.Without(topology.ArgMessageTTL)
	}
	guess := *entry
	guess.Arguments = entry.Arguments.Without(topology.ArgDeadLetterExchange, topology.ArgDeadLetterRoutingKey)
	if guess.DeadLetter = f.guessDeadLetter(queue); guess.DeadLetter == nil {
		return entry
	}
	if guess.Retry = f.guessRetry(queue); guess.Retry != nil && f.holds(queue.VHost, &guess) {
		if isDefault(guess.DeadLetter) {
			guess.DeadLetter = nil // retry implies it
		}
		return &guess
	}
	if guess.Retry = nil; !f.holds(queue.VHost, &guess) {
		return entry
	}
	if isDefault(guess.DeadLetter) {
		guess.DeadLetter.Enabled = new(true)
	}
	return &guess
}

func isDefault(block *DeadLetter) bool {
	return block.ExchangeName == "" && block.ExchangeType == "" && block.QueueName == "" && block.TTL == 0
}

func ttlOf(queue *topology.Queue) Duration {
	if ttl, _ := queue.Arguments.Int(topology.ArgMessageTTL); ttl > 0 && ttl <= int64(maxDuration) {
		return Duration(ttl)
	}
	return 0
}

func (f *folder) guessDeadLetter(queue *topology.Queue) *DeadLetter {
	name, key := queue.Arguments.Text(topology.ArgDeadLetterExchange), queue.Arguments.Text(topology.ArgDeadLetterRoutingKey)
	if name == "" && f.topology.Queue(queue.VHost, key) != nil {
		return &DeadLetter{DestinationType: "queue", QueueName: key}
	}
	exchange, target := f.topology.Exchange(queue.VHost, name), f.routes[[3]string{queue.VHost, name, key}]
	if exchange == nil || !exchange.Type.Standard() || target == nil {
		return nil
	}
	return &DeadLetter{
		ExchangeName: unless(name, wire.DeadLetterExchange(queue.Name)), ExchangeType: unless(exchange.Type, topology.Direct),
		QueueName: unless(target.Name, wire.DeadLetterQueue(queue.Name)), TTL: ttlOf(target),
	}
}

func (f *folder) guessRetry(queue *topology.Queue) *Retry {
	exchange := wire.RetryExchange(queue.Name)
	var steps []*RetryStep
	for {
		key := wire.RetryKey(queue.Name, len(steps)+1)
		room := f.routes[[3]string{queue.VHost, exchange, key}]
		if room == nil || ttlOf(room) == 0 {
			break
		}
		step := &RetryStep{Delay: ttlOf(room)}
		if name, named := strings.CutPrefix(room.Name, exchange+"."); !named || name == "" {
			step.QueueName = room.Name
		} else if room.Name != key {
			step.Name = name
		}
		steps = append(steps, step)
	}
	if steps == nil {
		return nil
	}
	return &Retry{Steps: steps}
}

// holds expands entry and, where every object that results is in the topology, claims those that it generated.
func (f *folder) holds(vhost string, entry *Queue) bool {
	l := &loader{budget: &Budget{}, manifest: &Manifest{Topology: &topology.Topology{}}}
	e := l.newExpander(&Document{Naming: &Naming{}}, &VirtualHost{Name: vhost})
	e.queue(entry)
	e.placeGenerated()
	objects := e.topology.Objects()
	for _, object := range objects {
		if have := f.topology.Get(object.Ref()); have == nil || len(topology.DiffFields(have.Fields(), object.Fields())) > 0 || len(l.faults) > 0 {
			return false
		}
	}
	for _, object := range objects[1:] {
		f.generated[object.Ref()] = true
	}
	return true
}

// unless returns the zero value in place of the default.
func unless[T comparable](value, byDefault T) (kept T) {
	if value != byDefault {
		return value
	}
	return kept
}

func falseOrNil(on bool) *bool {
	if on {
		return nil
	}
	return &on
}
