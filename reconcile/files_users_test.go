package reconcile_test

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func TestEmptyPasswordHash(t *testing.T) {
	t.Parallel()
	const password = "first-password"
	for keys, wantLogin := range map[string]bool{
		`passwordHash: ""`:                         false,
		`passwordHash: "", password: "${UNSET:-}"`: false,
		`passwordHash: "", password: ` + password:  true,
		`passwordHash: "", createOnly: true`:       true,
		`passwordHash: "${UNSET:-}"`:               true,
		`passwordHash: null`:                       true,
		`password: "${UNSET:-}"`:                   true,
	} {
		s := newSite(t)
		withUser := func(keys string) site {
			return s.holding("permissions: [{user: '${VHOST}'}]\n---\nusers: [{name: '${VHOST}', " + keys + "}]")
		}
		withUser("password: " + password).converge()
		t.Cleanup(func() { s.broker.API(t, http.MethodDelete, testbroker.Path("users", s.vhost), "") })
		withUser(keys).converge()

		login := &amqp.PlainAuth{Username: s.vhost, Password: password}
		connection, err := amqp.DialConfig("amqp://"+s.broker.AMQPAddress(), amqp.Config{Vhost: s.vhost, SASL: []amqp.Authentication{login}})
		if err == nil {
			must(t, connection.Close())
		}
		if (err == nil) != wantLogin {
			t.Errorf("with %s, logging in gives %v", keys, err)
		}

		exported, _, err := reconcile.Export(t.Context(), reconcile.Options{Connection: s.Connection, VHosts: []string{s.vhost}, IncludeUsers: true})
		must(t, err)
		if strings.Contains(string(exported), "passwordHash: ''") == wantLogin {
			t.Errorf("with %s, the export is\n%s", keys, exported)
		}
	}
}

func TestPasswordUnstated(t *testing.T) {
	for keys, want := range map[string]bool{
		`tags: []`: true, `password: "${UNSET:-}"`: true, `passwordHash: "${UNSET:-}"`: true,
		`passwordHash: ""`: false, `password: given`: false,
	} {
		result, err := reconcile.Validate(reconcile.Options{YAML: []byte("users: [{name: u, " + keys + "}]")})
		must(t, err)
		if got := result.Topology.Get(topology.UserRef("u")).(*topology.User).PasswordUnstated(); got != want {
			t.Errorf("with %s, got %t", keys, got)
		}
	}
}

func TestMalformedPatternsFailValidate(t *testing.T) {
	for _, file := range []string{
		`virtualHosts: [{name: v, permissions: [{user: u, read: "^(billing"}]}]`,
		`virtualHosts: [{name: v, permissions: [{user: u, configure: "*"}]}]`,
		`virtualHosts: [{name: v, topicPermissions: [{user: u, exchange: amq.topic, write: "[a"}]}]`,
		`defaultPermissions: {write: "a)"}`,
		`users: [{name: u, permissions: {read: "${UNSET:-(}"}}]`,
	} {
		wantRefusal(t, file, "invalid-pattern", "the broker refuses the pattern")
	}
	policy := func(definition string) string {
		return "virtualHosts: [{name: v, policies: [{name: p, pattern: a, definition: {" + definition + "}}]}]"
	}
	wantRefusal(t, policy(`federation-upstream-pattern: "^(dc"`), "refused-policy", "missing closing )")
	wantRefusal(t, policy(`federation-upstream: a, federation-upstream-set: all`), "refused-policy", "together with")
}

func TestPatternsInTheBrokersOwnDialectApply(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding(`permissions: [{user: "${VHOST}", read: '^(?!amq\.).*+$', write: '^(a)\1$'}]
topicPermissions: [{user: "${VHOST}", exchange: amq.topic, write: '^{username}\.', read: ""}]
---
users: [{name: "${VHOST}"}]`)
	s.converge()
	s.broker.API(t, http.MethodDelete, testbroker.Path("users", s.vhost), "")
}
