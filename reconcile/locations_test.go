package reconcile_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/sphere-rabbitmq/sprmq/internal/conn"
	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
	"github.com/sphere-rabbitmq/sprmq/reconcile"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

func peerURI(b *testbroker.Broker) string {
	return "amqp://" + testbroker.Username + ":" + testbroker.Password + "@" + b.PeerAddress
}

// locationVariables point a location at b.
func locationVariables(variables map[string]string, location string, b *testbroker.Broker) {
	for setting, value := range map[string]string{
		"MANAGEMENT_URL": b.ManagementURL(), "AMQP_HOST": b.AMQPAddress(), "USERNAME": testbroker.Username, "PASSWORD": testbroker.Password,
	} {
		variables[manifest.LocationVariable(location, setting)] = value
	}
}

// awaitLink waits until a federation link has bound its queue at the upstream, before which it carries nothing.
func (s site) awaitLink(exchange string) {
	testbroker.Eventually(s.t, "the link is bound", func() bool {
		return strings.Contains(string(s.api(http.MethodGet, "", "exchanges", exchange, "bindings", "source")), "federation: ")
	})
}

func (s site) awaitMessage(queue, body string) {
	channel := s.channel()
	testbroker.Eventually(s.t, body+" is in "+queue, func() bool {
		delivery, _, err := channel.Get(queue, true)
		must(s.t, err)
		return string(delivery.Body) == body
	})
}

func TestTwoBrokers(t *testing.T) {
	t.Parallel()
	other := testbroker.Start(t, testbroker.Options{})
	const events = "exchanges: [{name: events}]\nqueues: [{name: seen, bindings: [{exchange: events, routingKey: '#'}]}]\n"

	t.Run("federation and shovel", func(t *testing.T) {
		t.Parallel()
		far, near := newSiteOn(t, other).holding(events), newSite(t)
		far.converge()
		near = near.holding(events + fmt.Sprintf(`policies: [{name: p, pattern: ^events$, definition: {federation-upstream: far}}]
federationUpstreams: [{name: far, uri: "%[1]s"}]
shovels: [{name: s, sourceUri: "%[1]s", destinationUri: "amqp:///${VHOST}", options: {src-exchange: amq.fanout, dest-queue: seen}}]`, peerURI(other)+"/"+far.vhost))
		near.converge()

		far.awaitLink("events")
		testbroker.Publish(t, far.channel(), "events", "a", amqp.Publishing{Body: []byte("federated")})
		near.awaitMessage("seen", "federated")
		testbroker.Eventually(t, "the shovel is bound", func() bool {
			return strings.Contains(string(far.api(http.MethodGet, "", "exchanges", "amq.fanout", "bindings", "source")), "amq.gen")
		})
		testbroker.Publish(t, far.channel(), "amq.fanout", "", amqp.Publishing{Body: []byte("shovelled")})
		near.awaitMessage("seen", "shovelled")

		far.run(reconcile.Drift, nil) // what the plugins made there is theirs
		near.run(reconcile.Drift, nil)
	})

	t.Run("locations", func(t *testing.T) {
		t.Parallel()
		east := newSite(t)
		west := east
		west.broker = other
		variables := map[string]string{"EAST": peerURI(east.broker), "WEST": peerURI(other)}
		locationVariables(variables, "east", east.broker)
		locationVariables(variables, "west", other)
		east.Variables = func(name string) string { return variables[name] }
		both := func(westQueue string) site {
			return east.holding(events + `mesh: {exchanges: ^events$}
---
---
location: {name: east, federationUri: "${EAST}"}
---
location: {name: west, federationUri: "${WEST}"}
virtualHosts: [{name: "${VHOST}", queues: [` + westQueue + `]}]`)
		}
		only := func(location string) func(*reconcile.Options) {
			return func(o *reconcile.Options) { o.Locations = []string{location} }
		}
		if plans := both("{name: own}").converge().Plans; len(plans) != 2 || plans[1].Location != "west" || plans[1].Broker != other.ManagementURL() {
			t.Fatalf("got %+v", plans)
		}
		if slices.Contains(east.names("queues"), "own") || !slices.Contains(west.names("queues"), "own") {
			t.Fatal("west's own queue is not in west alone")
		}
		for _, pair := range [][2]site{{east, west}, {west, east}} {
			body := "from " + pair[0].broker.AMQPAddress()
			pair[0].awaitLink("events")
			testbroker.Publish(t, pair[0].channel(), "events", "a", amqp.Publishing{Body: []byte(body)})
			pair[1].awaitMessage("seen", body)
		}
		both("{name: own}").run(reconcile.Drift, nil)

		east.api(http.MethodDelete, "", "queues", "seen")
		both("{name: own, ttl: 1s}").run(reconcile.Apply, reconcile.ErrBlocked)
		variables[manifest.LocationVariable("west", "PASSWORD")] = "wrong"
		both("{name: own}").failing(reconcile.Apply, "location west")
		if slices.Contains(east.names("queues"), "seen") {
			t.Fatal("east was changed, though west could not be")
		}
		both("{name: own, ttl: 1s}").with(only("east")).converge()
		both("{name: own}").with(only("wets")).failing(reconcile.Plan, `did you mean "west"?`)
		if _, _, err := reconcile.Export(t.Context(), both("{name: own}").Options); err == nil || !strings.Contains(err.Error(), "LOCATIONS") {
			t.Errorf("an export of two locations gave %v", err)
		}
	})
}

func TestDistrustedLocationGetsNoCredentials(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s = s.holding("queues: []\n---\nlocation: a\nbroker: {managementUrl: '" + s.broker.ManagementURL() + "'}")
	variables := map[string]string{}
	locationVariables(variables, "a", s.broker)
	s.Variables, s.DistrustFile = func(name string) string { return variables[name] }, true
	s.run(reconcile.Plan, nil)
	for name := range variables {
		if !reconcile.IsLocationVariable(name) {
			t.Errorf("%s is not known as a setting", name)
		}
	}
	delete(variables, manifest.LocationVariable("a", "MANAGEMENT_URL"))
	delete(variables, manifest.LocationVariable("a", "AMQP_HOST"))
	s.failing(reconcile.Plan, "only the file names")
}

func TestALocationUsesTLS(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t, testbroker.Options{TLS: true, Plugins: []string{"rabbitmq_management"}})
	secure := b.TLSConfig("")
	own := func(setting string) string { return manifest.LocationVariable("a", setting) }
	const runTLS = rmq.EnvPrefix + "AMQP_TLS"
	for name, tc := range map[string]struct {
		variables map[string]string
		field     *bool
	}{
		"by the run's variable": {variables: map[string]string{runTLS: "true"}},
		"by the run's field":    {field: new(true)},
		"by its own variable":   {variables: map[string]string{runTLS: "false", own("AMQP_TLS"): "true"}},
		"by its own address":    {variables: map[string]string{runTLS: "false", own("CONNECTION_STRING"): "amqps://127.0.0.1"}},
		"unless it says no":     {variables: map[string]string{runTLS: "true", own("AMQP_TLS"): "false", own("AMQP_PORT"): strconv.Itoa(b.AMQPPort)}},
	} {
		t.Run(name, func(t *testing.T) {
			variables := map[string]string{
				rmq.EnvPrefix + "TLS_CA_FILE": secure.TLSCAFile,
				own("TLS_CERT_FILE"):          secure.TLSCertFile,
				own("TLS_KEY_FILE"):           secure.TLSKeyFile,
				own("AMQP_PORT"):              strconv.Itoa(b.TLSAMQPPort),
			}
			locationVariables(variables, "a", b)
			variables[own("AMQP_HOST")] = "127.0.0.1"
			maps.Copy(variables, tc.variables)

			s := newSiteOn(t, b).holding("queues: [{name: jobs}]\n---\nlocation: a")
			s.Connection, s.Transport = rmq.Config{TLS: tc.field}, reconcile.TransportAMQP
			s.Variables = func(name string) string { return variables[name] }
			s.converge()
		})
	}
}

func TestALocationsBadVariableIsNamed(t *testing.T) {
	port := manifest.LocationVariable("eu-west", "AMQP_PORT")
	t.Setenv(manifest.LocationVariable("eu-west", "AMQP_HOST"), "127.0.0.1")
	t.Setenv(port, "s3cret")
	t.Setenv(rmq.EnvPrefix+"AMQP_PORT", "not read for a location")
	_, err := reconcile.Validate(reconcile.Options{YAML: []byte("location: eu-west\nvirtualHosts: [{name: shop}]")})
	if !errors.Is(err, reconcile.ErrInvalid) || !strings.Contains(err.Error(), port+":") || strings.Contains(err.Error(), "s3cret") {
		t.Fatalf("got %v", err)
	}
}

func TestALocationGetsNoCredentialsFromTheRun(t *testing.T) {
	t.Parallel()
	s := newSite(t).holding("queues: []\n---\nlocation: a")
	variables := map[string]string{
		manifest.LocationVariable("a", "MANAGEMENT_URL"): s.broker.ManagementURL(),
		manifest.LocationVariable("a", "AMQP_HOST"):      s.broker.AMQPAddress(),
		manifest.LocationVariable("a", "USERNAME"):       testbroker.Username,
		rmq.EnvPrefix + "PASSWORD":                       testbroker.Password,
	}
	s.Variables = func(name string) string { return variables[name] }
	s.failing(reconcile.Plan, "check USERNAME and PASSWORD")
}

func TestEverySettingIsALocationVariable(t *testing.T) {
	for _, setting := range conn.Settings() {
		if name := manifest.LocationVariable("eu-west", setting.Name); !reconcile.IsLocationVariable(name) {
			t.Errorf("%s is not known", name)
		}
	}
	for _, name := range []string{"LOCATION_PASSWORD", "LOCATION_A_PASWORD", "LOCATION_A_PRUNE", "AMQP_HOST"} {
		if reconcile.IsLocationVariable(rmq.EnvPrefix + name) {
			t.Errorf("%s passes for one", name)
		}
	}
}

func TestLocationsSampleIsValid(t *testing.T) {
	result, err := reconcile.Validate(reconcile.Options{Files: []string{"../samples/locations"}, Strict: true, Variables: func(name string) string {
		return map[string]string{"LINK_PASSWORD": "secret"}[name]
	}})
	if err != nil {
		t.Fatal(err, result.Diagnostics)
	}
}
