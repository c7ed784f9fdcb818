package plan

import (
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// library is what a client library does when its queue is replaced. docs/migration.md says which of these have been run.
type library struct {
	// product starts the name that it gives itself.
	product string
	// cancelled is for a consumer that the broker cancels, and closed for one whose connection it closes first.
	cancelled, closed string
	// declares is set where it declares its queue unless told otherwise.
	declares bool
}

const (
	staysIdle = "stays connected and never consumes again"
	comesBack = "comes back"
)

var libraries = []library{
	{product: "RabbitMQ Java", cancelled: staysIdle, closed: "comes back with automatic recovery, unless it declares the queue and is refused"},
	{product: "aiormq", cancelled: staysIdle, closed: "comes back, with a robust connection"},
	{product: "Bunny", cancelled: staysIdle, closed: comesBack},
	{product: "amqplib", cancelled: staysIdle + ", unless it is run by rascal or amqp-connection-manager", closed: "exits, unless its code connects again"},
	{product: "Pika", cancelled: "stops consuming, unless it runs in a retry loop", closed: "exits, unless it runs in a retry loop"},
	{product: "AMQPLib", cancelled: "exits", closed: "exits"},
	{product: "py-amqp", cancelled: "declares its queue again, and is refused", closed: "declares its queue again, and is refused", declares: true},
}

func libraryOf(consumer topology.Consumer) library {
	if i := slices.IndexFunc(libraries, func(l library) bool { return strings.HasPrefix(consumer.Library, l.product) }); i >= 0 {
		return libraries[i]
	}
	return library{cancelled: "must subscribe again, as sprmq's runtime does", closed: "must connect again, as sprmq's runtime does"}
}

// consumersOf waits for the statistics where they do not yet list every consumer that the queue itself counts.
func (v *view) consumersOf(change *topology.Change) []topology.Consumer {
	load, usage := v.stakes(change)
	if usage.Listed < load.Consumers {
		v.awaitStatistics()
	}
	return slices.Clone(usage.Consumers)
}

// describeClients says who is attached to a queue that is replaced, and what becomes of them.
func (v *view) describeClients(change *topology.Change) {
	migration, paused := change.Migration, v.usersToPause(change)
	use := v.directUse(change)
	if migration.DefaultExchange = use.assurance; use.risk != "" && len(paused) > 0 {
		migration.DefaultExchange = topology.WritersPause
	}
	connections := v.clients(change.Target.VHost).Value.Connections
	for _, user := range paused {
		migration.Paused = append(migration.Paused, topology.PausedUser{Name: user, Connections: connections[user]})
	}
	migration.Consumers = v.consumersOf(change)
	for i := range migration.Consumers {
		switch consumer := &migration.Consumers[i]; {
		case renames(change):
			consumer.Expect = "must be given the new name"
		case slices.Contains(paused, consumer.User):
			consumer.Expect = libraryOf(*consumer).closed
		default:
			consumer.Expect = libraryOf(*consumer).cancelled
		}
	}
	if !renames(change) && (v.glance(change.Target).Consumers > 0 || use.risk != "") {
		migration.Warnings = append(migration.Warnings, v.declareWarning(change))
	}
	if migration.DefaultExchange == topology.WritersPause && connections[v.observed.Operator.Name][change.Target.VHost] > 0 {
		migration.Warnings = append(migration.Warnings, "other clients log in as sprmq's own user, and are not paused")
	}
}

func (v *view) declareWarning(change *topology.Change) string {
	if slices.ContainsFunc(change.Migration.Consumers, func(consumer topology.Consumer) bool { return libraryOf(consumer).declares }) {
		return "Celery and kombu declare this queue, and will be refused (406), publishers too, until they are restarted with its new settings; " +
			`for a quorum queue that is task_default_queue_type = "quorum"`
	}
	const warning = "a client that declares this queue the old way will be refused (406)"
	if onlyType := len(change.Fields) == 1 && change.Fields[0].Path == "type"; onlyType {
		return warning + "; one that names no type is not, while the vhost's defaultQueueType is the new type"
	}
	return warning
}
