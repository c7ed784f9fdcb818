// Package migrate replaces queues and exchanges under live traffic, and moves
// messages. All its state is on the broker, in the format of package journal.
package migrate
