package importer

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	planner "github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

func isDefinitions(root entry) bool {
	lists := []string{"vhosts", "users", "permissions", "topic_permissions", "exchanges", "queues", "bindings", "policies", "parameters"}
	return root.has("rabbit_version", "rabbitmq_version") || slices.ContainsFunc(lists, func(key string) bool {
		_, isList := root.values[key].(topology.List)
		return isList
	})
}

// readDefinitions reads the export of a whole broker, or of one vhost, whose entries name none.
func (t *target) readDefinitions(root entry) {
	root.ignore("rabbit_version", "rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format", "original_cluster_name", "explanation")
	var only string
	if original := root.text("original_vhost_name"); original != "" {
		only, t.usedVHost = cmp.Or(t.options.VHost, original), true
		t.readVHost(only, root)
	}
	vhostOf := func(e entry) string {
		own := e.text("vhost")
		if only != "" && own != "" && own != only {
			t.note(e.file, "vhost "+topology.Show(own), "its objects are imported into "+topology.Show(only)+", because the file is the export of one vhost")
		}
		if vhost := cmp.Or(only, own); vhost != "" {
			return vhost
		}
		return t.assumedVHost(e)
	}
	for e := range root.list("vhosts") {
		t.readVHost(e.text("name"), e)
	}
	for e := range root.list("users") {
		t.add(e, "", definedUser(e))
	}
	for e := range root.list("permissions") {
		t.add(e, vhostOf(e), &topology.Permission{User: e.text("user"), Rights: apiRights(e, topology.Rights{})})
	}
	for e := range root.list("topic_permissions") {
		t.add(e, vhostOf(e), &topology.TopicPermission{User: e.text("user"), Exchange: e.text("exchange"), Write: e.text("write"), Read: e.text("read")})
	}
	for e := range root.list("policies") {
		t.add(e, vhostOf(e), t.apiPolicy(e.text("name"), vhostOf(e), e))
	}
	for e := range root.list("parameters") {
		t.readParameter(vhostOf(e), e)
	}
	for e := range root.list("global_parameters") {
		e.ignore("value")
		t.note(e.file, "global parameter "+topology.Show(e.text("name")), "left out: it belongs to the cluster, not to its topology")
	}
	for e := range root.list("exchanges") {
		t.addUnlessOwned(e, vhostOf(e), apiExchange(e.text("name"), e, true))
	}
	for e := range root.list("queues") {
		queueType := topology.QueueType(e.text("type"))
		if vhost, ok := t.get(topology.VHostRef(vhostOf(e))).(*topology.VHost); ok {
			queueType = cmp.Or(queueType, vhost.DefaultQueueType)
		}
		t.addUnlessOwned(e, vhostOf(e), apiQueue(e.text("name"), e, true, queueType))
	}
	for e := range root.list("bindings") {
		e.ignore("properties_key")
		kind := cmp.Or(strings.ToLower(strings.TrimSpace(e.text("destination_type"))), "queue")
		if kind != "queue" && kind != "exchange" {
			e.fail("destination_type", "this must be queue or exchange")
		}
		t.bind(e, vhostOf(e), &topology.Binding{
			Exchange: e.text("source"), Destination: e.text("destination"), ToExchange: kind == "exchange",
			RoutingKey: e.text("routing_key"), Arguments: e.table("arguments").WithVoids(),
		})
	}
	root.done()
}

func (t *target) addUnlessOwned(from entry, vhost string, object topology.Object) {
	if object.Info().VHost = vhost; planner.Transient(object) && object.Fields()["autoDelete"] != topology.Bool(true) {
		t.note(from.file, subject(object.Ref()), "left out: the broker or a plugin makes it by itself")
		return
	}
	t.add(from, vhost, object)
}

func (t *target) readVHost(name string, e entry) {
	properties := []string{"description", "tags", "default_queue_type"}
	e.ignore(properties...)
	metadata := e.child("metadata")
	metadata.ignore(properties...)
	metadata.done()
	t.add(e, name, topology.KindVHost.Parse(e.values.With(topology.Table{"name": topology.Text(name)})))
	if limits := e.child("limits"); len(limits.values) > 0 {
		t.readLimits(name, limits)
	}
}

func (t *target) readLimits(vhost string, e entry) {
	limit := func(key string) *int64 {
		if !e.has(key) {
			return nil
		}
		return new(e.whole(key))
	}
	t.add(e, vhost, &topology.Limits{MaxConnections: limit("max-connections"), MaxQueues: limit("max-queues")})
	e.done()
}

func definedUser(e entry) *topology.User {
	user := &topology.User{
		Name: e.text("name"), Password: e.text("password"), PasswordHash: e.text("password_hash"), Tags: tagsOf(e),
		HashingAlgorithm: strings.TrimPrefix(e.text("hashing_algorithm"), "rabbit_password_hashing_"),
	}
	if user.PasswordHash == "" {
		user.HashingAlgorithm = ""
		user.NoPassword = user.Password == "" && e.values["password_hash"] == topology.Text("")
		return user
	}
	if user.Password != "" {
		e.note("password", "left out: the user has a password_hash too, which is kept")
	}
	// Files from before 3.6 name no algorithm; the length of the salted hash tells it.
	hash, _ := base64.StdEncoding.DecodeString(user.PasswordHash)
	user.Password, user.HashingAlgorithm = "", cmp.Or(user.HashingAlgorithm, map[int]string{20: "md5", 68: "sha512"}[len(hash)])
	return user
}

func (t *target) readParameter(vhost string, e entry) {
	name, component := e.text("name"), e.text("component")
	switch component {
	case "federation-upstream":
		t.add(e, vhost, topology.KindFederationUpstream.Parse(e.values))
	case "shovel":
		t.add(e, vhost, topology.KindShovel.Parse(e.values))
	case "vhost-limits":
		t.readLimits(vhost, e.child("value"))
	case "operator_policy":
		value := e.child("value")
		t.add(e, vhost, &topology.OperatorPolicy{Policy: *t.apiPolicy(name, vhost, value)})
		value.done()
	default:
		t.note(e.file, "parameter "+topology.Show(name)+" in vhost "+topology.Show(vhost), "left out: sprmq does not manage "+topology.Show(component)+" parameters")
	}
	e.ignore("value")
}
