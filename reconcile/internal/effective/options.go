package effective

import "github.com/sphere-rabbitmq/sprmq/reconcile/topology"

// Need is the type that the broker wants for one key of a table. The zero value takes any.
type Need struct {
	// Type is the zero value of that type.
	Type topology.Value
	// Numeric marks a key that takes any number, and perhaps words or a list as well.
	Numeric bool
	// Keys is set where the value is a table whose keys have needs of their own.
	Keys Needs
}

// Needs gives the need of each key of one kind of table.
type Needs func(key string) Need

// Of is the need of key. Nil has none for any key.
func (n Needs) Of(key string) Need {
	if n == nil {
		return Need{}
	}
	return n(key)
}

// ArgumentNeed is for the arguments of a queue or an exchange.
func ArgumentNeed(name string) Need { return needOf(Argument(name)) }

// PolicyNeed is for a policy's definition.
func PolicyNeed(name string) Need { return needOf(PolicyKey(name)) }

func needOf(key *Key) Need {
	if key == nil {
		return Need{}
	}
	return Need{Type: key.Type, Numeric: key.Type == nil}
}

// ShovelNeed is for a shovel's options.
func ShovelNeed(name string) Need { return shovelOptions[name] }

// UpstreamNeed is for the options of a federation upstream.
func UpstreamNeed(name string) Need { return upstreamOptions[name] }

var (
	needsNumber = Need{Type: number, Numeric: true}
	needsText   = Need{Type: text}
	needsFlag   = Need{Type: flag}
	// numberOrWord is for a key such as src-delete-after, which takes 100 as well as "never".
	numberOrWord = Need{Numeric: true}
)

var upstreamOptions = map[string]Need{
	"expires": needsNumber, "message-ttl": needsNumber, "max-hops": needsNumber,
	"prefetch-count": needsNumber, "reconnect-delay": needsNumber,

	"trust-user-id": needsFlag, "bind-nowait": needsFlag,

	"exchange": needsText, "queue": needsText, "consumer-tag": needsText,
}

// shovelOptions also holds the older spellings, which lack src- or dest-.
var shovelOptions = map[string]Need{
	"reconnect-delay": needsNumber, "src-prefetch-count": needsNumber, "prefetch-count": needsNumber,
	"src-delete-after": numberOrWord, "delete-after": numberOrWord,

	"dest-add-forward-headers": needsFlag, "add-forward-headers": needsFlag,
	"dest-add-timestamp-header": needsFlag, "add-timestamp-header": needsFlag,
	"src-predeclared": needsFlag, "dest-predeclared": needsFlag,

	"src-queue": needsText, "src-exchange": needsText, "src-exchange-key": needsText, "src-address": needsText,
	"dest-queue": needsText, "dest-exchange": needsText, "dest-exchange-key": needsText, "dest-address": needsText,

	"src-queue-args": {Keys: ArgumentNeed}, "dest-queue-args": {Keys: ArgumentNeed},
	"src-consumer-args":       {Keys: consumerArgumentNeed},
	"dest-publish-properties": {Keys: propertyNeed}, "publish-properties": {Keys: propertyNeed},
}

func consumerArgumentNeed(name string) Need {
	switch name {
	case "x-priority":
		return Need{Type: number}
	case "x-stream-offset":
		return numberOrWord
	}
	return Need{}
}

// propertyNeed is for the properties of a message. Its expiration is a number written as text.
func propertyNeed(name string) Need {
	switch name {
	case "delivery_mode", "priority", "timestamp":
		return Need{Type: number}
	case "expiration", "content_type", "content_encoding", "correlation_id", "reply_to", "message_id", "type", "user_id", "app_id", "cluster_id":
		return needsText
	}
	return Need{}
}
