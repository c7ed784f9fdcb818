// Package migrate replaces queues and exchanges under live traffic. All its state is on the
// broker, in the format of package journal, which also says what phase follows from that state.
// A first run and a resumed one both just run the next phase until there is none.
package migrate
