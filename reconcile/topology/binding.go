package topology

// KindBinding describes Binding.
var KindBinding = &Kind{Name: "binding", Label: "binding", Phase: phaseBindings}

// Binding leads from an exchange to a queue or another exchange.
type Binding struct {
	Meta
	Exchange    string
	Destination string
	ToExchange  bool
	RoutingKey  string
	Arguments   Table
	// PropertiesKey is the management API's handle on a binding that was read from it.
	PropertiesKey string
}

// Ref implements Object.
func (b *Binding) Ref() Ref {
	ref := Ref{Kind: KindBinding, VHost: b.VHost, Name: b.Exchange, Destination: b.Destination, ToExchange: b.ToExchange, RoutingKey: b.RoutingKey}
	if len(b.Arguments) > 0 {
		ref.Arguments = b.Arguments.identity()
	}
	return ref
}

// Fields implements Object: all of a binding is its identity.
func (*Binding) Fields() Table { return nil }

// From identifies the source exchange.
func (b *Binding) From() Ref { return ExchangeRef(b.VHost, b.Exchange) }

// To identifies the destination.
func (b *Binding) To() Ref {
	if b.ToExchange {
		return ExchangeRef(b.VHost, b.Destination)
	}
	return QueueRef(b.VHost, b.Destination)
}
