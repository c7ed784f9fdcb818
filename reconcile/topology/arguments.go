package topology

// The arguments that sprmq itself sets or reasons about.
const (
	ArgQueueType            = "x-queue-type"
	ArgMessageTTL           = "x-message-ttl"
	ArgDeadLetterExchange   = "x-dead-letter-exchange"
	ArgDeadLetterRoutingKey = "x-dead-letter-routing-key"
	ArgDeadLetterStrategy   = "x-dead-letter-strategy"
	ArgOverflow             = "x-overflow"
	ArgMaxLength            = "x-max-length"
	ArgMaxLengthBytes       = "x-max-length-bytes"
	ArgDeliveryLimit        = "x-delivery-limit"
	ArgSingleActiveConsumer = "x-single-active-consumer"
	ArgAlternateExchange    = "alternate-exchange"
	ArgMatch                = "x-match"
)

// NoDeliveryLimit is as good as none. The documented -1 drops a message at its first requeue on RabbitMQ 3.13.
const NoDeliveryLimit Int = 2147483647

// KnownArguments gives, for each argument that the broker interprets, the zero value of the type it needs.
var KnownArguments = map[string]Value{
	ArgQueueType: Text(""), ArgDeadLetterExchange: Text(""), ArgDeadLetterRoutingKey: Text(""), ArgDeadLetterStrategy: Text(""),
	ArgOverflow: Text(""), ArgAlternateExchange: Text(""), ArgMatch: Text(""),
	"x-queue-mode": Text(""), "x-queue-master-locator": Text(""), "x-queue-leader-locator": Text(""), "x-max-age": Text(""),

	ArgMessageTTL: Int(0), ArgMaxLength: Int(0), ArgMaxLengthBytes: Int(0), ArgDeliveryLimit: Int(0),
	"x-expires": Int(0), "x-max-priority": Int(0), "x-queue-version": Int(0), "x-consumer-timeout": Int(0),
	"x-max-in-memory-length": Int(0), "x-max-in-memory-bytes": Int(0),
	"x-quorum-initial-group-size": Int(0), "x-quorum-target-group-size": Int(0), "x-initial-cluster-size": Int(0),
	"x-stream-max-segment-size-bytes": Int(0), "x-stream-filter-size-bytes": Int(0),

	ArgSingleActiveConsumer: Bool(false),
}
