// Package wire holds what the reconciler and the runtime must agree on: the
// names of generated objects, the headers on messages, and topic matching.
package wire

import "strconv"

// RetryExchange is where a failed message of queue is sent to wait.
func RetryExchange(queue string) string { return queue + ".retry" }

// RetryKey routes to retry step number step, counted from 1. It is bound
// whatever the step is called, so a service needs no copy of the file.
func RetryKey(queue string, step int) string { return queue + ".retry.step" + strconv.Itoa(step) }

// DeadLetterExchange takes the dead letters of queue, with the queue's name as the key.
func DeadLetterExchange(queue string) string { return queue + ".dlx" }

// DeadLetterQueue holds the dead letters of queue.
func DeadLetterQueue(queue string) string { return queue + ".dlq" }

// PartitionExchange routes to each partition of queue, with the partition's name as the key.
func PartitionExchange(queue string) string { return queue + ".partitions" }

// Partition is the queue that holds partition number index, counted from 0.
func Partition(queue string, index int) string { return queue + ".p" + strconv.Itoa(index) }

// MigrationPrefix starts the name of every object that a migration makes for itself.
const MigrationPrefix = "sprmq.migration."

// MigrationLock is the exclusive queue that serialises the migrations of a vhost.
const MigrationLock = MigrationPrefix + "lock"

// MaxNameBytes is AMQP's limit on a name, a routing key or an id.
const MaxNameBytes = 255
