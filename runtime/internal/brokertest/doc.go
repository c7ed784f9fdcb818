// Package brokertest holds the runtime's tests that need a broker. They sit
// apart so that a service which imports the runtime does not download dockertest.
package brokertest
