package topology

// KindExchange describes Exchange.
var KindExchange = &Kind{Name: "exchange", Label: "exchange", Phase: phaseEnds, Immutable: true}

// ExchangeType is one of the four below, or a plugin's, which starts with "x-".
type ExchangeType string

// The exchange types that need no plugin.
const (
	Direct  ExchangeType = "direct"
	Topic   ExchangeType = "topic"
	Fanout  ExchangeType = "fanout"
	Headers ExchangeType = "headers"
)

// Standard reports whether the type routes by rules that we know.
func (t ExchangeType) Standard() bool {
	return t == Direct || t == Topic || t == Fanout || t == Headers
}

// builtinExchanges exist in every vhost, and are never objects of a Topology.
var builtinExchanges = map[string]ExchangeType{
	"": Direct, "amq.direct": Direct, "amq.topic": Topic, "amq.fanout": Fanout, "amq.headers": Headers, "amq.match": Headers,
	"amq.rabbitmq.trace": Topic, "amq.rabbitmq.log": Topic, "amq.rabbitmq.event": Topic,
}

// BuiltinExchanges lists the exchanges that every vhost has and that clients publish to by name.
func BuiltinExchanges() []string {
	return []string{"amq.direct", "amq.fanout", "amq.headers", "amq.match", "amq.topic"}
}

// Exchange routes messages.
type Exchange struct {
	Meta
	Name                          string
	Type                          ExchangeType
	Durable, AutoDelete, Internal bool
	Arguments                     Table
	// RenamedFrom is set on what a renamed queue generates: the exchange that served its old name.
	RenamedFrom string
}

// ExchangeRef identifies an exchange.
func ExchangeRef(vhost, name string) Ref { return Ref{Kind: KindExchange, VHost: vhost, Name: name} }

// Ref implements Object.
func (e *Exchange) Ref() Ref { return ExchangeRef(e.VHost, e.Name) }

// Fields implements Object.
func (e *Exchange) Fields() Table {
	return Table{
		"type": Text(e.Type), "durable": Bool(e.Durable), "autoDelete": Bool(e.AutoDelete),
		"internal": Bool(e.Internal), "arguments": e.Arguments,
	}
}
