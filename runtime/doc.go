// Package runtime publishes and subscribes on the topology that sprmq applied.
// It reads the same SPHERE_RABBITMQ_* variables, and never declares anything.
//
// [Connect] returns a [Client], which reconnects by itself. A [Publisher]
// returns nil only for a message that was routed and confirmed.
// [Client.Subscribe] acknowledges a message only after its [Handler] returned,
// and sends a failed one through the retry steps of the topology file to its
// dead-letter queue. Delivery is at least once, so handlers must bear a repeat.
//
// Import it under another name, since the standard library has this one:
//
//	import rmq "github.com/sphere-rabbitmq/sprmq/runtime"
package runtime
