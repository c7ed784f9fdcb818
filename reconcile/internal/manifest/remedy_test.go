package manifest_test

import (
	"strings"
	"testing"
)

func TestCommonSlipsSayWhatToType(t *testing.T) {
	for text, want := range map[string]string{
		inQueue("retry: 5s"):                          "retry: [5s]",
		inQueue("retry: 3"):                           "list of waits",
		inVHost("queueDefaults: {retry: '${FIVE}s'}"): "retry: [5s]",
		inQueue("deadLetter: failed"):                 "deadLetter: {queueName: NAME}",
		inQueue("retries: [5s]"):                      `did you mean "retry"?`,
		inQueue("dlq: true"):                          `did you mean "deadLetter"?`,
		inQueue("auto_delete: true"):                  `did you mean "autoDelete"?`,
		inQueue("maxLength: 5"):                       "write x-max-length under arguments",
		inQueue("bindings: [{source: amq.topic}]"):    `did you mean "exchange"?`,
		"vhosts: [{name: v}]":                         `did you mean "virtualHosts"?`,
		"queues: [{name: q}]":                         "move it under an entry of virtualHosts",
		`{"rabbit_version": "4.2.5"}`:                 "sprmq import",
		inVHost("queues: [orders]"):                   "such as {name: ...}",
		inVHost("queues: {orders: {ttl: 1s}}"):        `start each entry with "- name: "`,
		inVHost("queues: {name: orders}"):             `start each entry with "- "`,
		"debugQueues: true":                           "such as {enabled: ...}",
	} {
		if found := loadTexts(text).Diagnostics; len(found) != 1 || !strings.Contains(found[0].String(), want) {
			t.Errorf("%q gave %v, want %q", text, found, want)
		}
	}
}
