package manifest_test

import (
	"strings"
	"testing"
)

func TestTablesGetTheTypesThatTheBrokerNeeds(t *testing.T) {
	shovel := func(options string) string {
		return inVHost("shovels: [{name: s, sourceUri: 'amqp://', destinationUri: 'amqp://', options: {" + options + "}}]")
	}
	for file, want := range map[string]string{
		shovel(`src-delete-after: "${FIVE}"`):                                            `options.src-delete-after=5`,
		shovel(`src-delete-after: "${UNSET:-never}"`):                                    `options.src-delete-after="never"`,
		shovel(`src-exchange-key: 1.10`):                                                 `options.src-exchange-key="1.10"`,
		shovel(`dest-queue-args: {x-max-length: "${FIVE}"}`):                             `{x-max-length: 5}`,
		shovel(`src-consumer-args: {x-priority: "${FIVE}"}`):                             `{x-priority: 5}`,
		shovel(`of-a-plugin: "${FIVE}"`):                                                 `options.of-a-plugin="5"`,
		inVHost(`policies: [{name: p, pattern: a, definition: {ha-params: "${FIVE}"}}]`): `definition.ha-params=5`,
		inVHost(`policies: [{name: p, pattern: a, definition: {ha-params: [a, b]}}]`):    `definition.ha-params=["a", "b"]`,
	} {
		if got := listing(mustLoad(t, file).Topology); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMeshOptionsGetTheTypesOfAnUpstream(t *testing.T) {
	m := mustLoad(t, inVHost(`mesh: {options: {expires: "${FIVE}"}}`), location("a"), location("b"))
	if got := listing(m.Locations[0].Topology); !strings.Contains(got, "options.expires=5") {
		t.Errorf("got %s", got)
	}
}

func location(name string) string {
	return "location: {name: " + name + ", federationUri: 'amqp://h.invalid'}\nbroker: {managementUrl: 'http://h.invalid'}\n"
}
