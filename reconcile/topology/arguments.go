package topology

// The arguments that sprmq itself sets or reasons about.
const (
	ArgQueueType            = "x-queue-type"
	ArgMessageTTL           = "x-message-ttl"
	ArgDeadLetterExchange   = "x-dead-letter-exchange"
	ArgDeadLetterRoutingKey = "x-dead-letter-routing-key"
	ArgDeadLetterStrategy   = "x-dead-letter-strategy"
	ArgExpires              = "x-expires"
	ArgMaxAge               = "x-max-age"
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
