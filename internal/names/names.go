// Package names holds the part of runtime/wire that the planner needs too.
// That package imports the AMQP client, and the planner imports nothing that does I/O.
package names

import "strconv"

// MigrationPrefix starts the name of every object that a migration makes for itself.
const MigrationPrefix = "sprmq.migration."

// MigrationLock is the queue that serialises the migrations and deletions of a vhost.
const MigrationLock = MigrationPrefix + "lock"

// Partition is the queue that holds partition number index, counted from 0.
func Partition(queue string, index int) string { return queue + ".p" + strconv.Itoa(index) }
