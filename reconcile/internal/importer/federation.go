package importer

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// isFederationGlobal tells the global.yml of an admin-toolkit federation folder.
func isFederationGlobal(root entry) bool { return root.has("locations") && !isToolkit(root) }

// readFederation returns the shared document, and one for each location.
func (r *run) readFederation(global entry, mappings []entry) []*manifest.Document {
	locations, shared := global.child("locations"), r.newTarget(nil)
	own := map[string][]entry{}
	for _, root := range mappings {
		if name := strings.TrimSuffix(path.Base(root.file), path.Ext(root.file)); locations.has(name) {
			own[name] = append(own[name], root)
		} else if name == "shared" {
			shared.readToolkit(root, byAttempt)
		} else {
			r.note(root.file, "the file", "left out: the toolkit reads only global.yml, shared.yml and the file of each location")
		}
	}
	federated := shared.topology.VHosts()
	for _, name := range locations.keys() { // the toolkit makes every vhost everywhere
		for _, root := range own[name] {
			for _, vhost := range root.keys() {
				shared.add(root, vhost, &topology.VHost{Name: vhost})
			}
		}
	}
	defaults := shared.readUsers(global)
	documents := []*manifest.Document{shared.describe()}
	documents[0].DefaultPermissions = defaults

	admin, options := global.child("admin"), upstreamOptions(global.child("federation"))
	admin.ignore("password")
	if len(locations.values) > manifest.MaxLocations {
		global.fail("locations", fmt.Sprintf("there are more than %d; split the folder", manifest.MaxLocations))
		return nil
	}
	for _, name := range locations.keys() {
		location, hosts := r.newTarget(shared), locations.texts(name)
		if len(hosts) == 0 {
			locations.fail(name, "the location has no host; list at least one")
			continue
		}
		if len(hosts) > 1 {
			locations.note(name, "its hosts are taken for one cluster, and the first is written as its address")
		}
		if own[name] == nil {
			locations.note(name, "no file of this name was given, so the location holds only what is shared")
		}
		for _, root := range own[name] {
			location.readToolkit(root, byAttempt)
		}
		for _, other := range locations.keys() {
			if other != name && options != nil {
				location.addUpstreams(global, federated, locations.texts(other), options)
			}
		}
		document := location.describe()
		document.Location = &manifest.Location{Name: name}
		document.Broker = &manifest.Broker{
			ManagementURL: "http://" + hosts[0] + ":15672",
			Username:      admin.text("login"), Password: "${" + manifest.LocationVariable(name, "PASSWORD") + "}",
		}
		documents = append(documents, document)
	}
	admin.done()
	global.done()
	return documents
}

// readUsers returns the default rights, or nil.
func (t *target) readUsers(global entry) *topology.Rights {
	block := global.child("defaultPermissions")
	defaults := apiRights(block, topology.Rights{})
	block.done()
	for e := range global.list("users") {
		user := &topology.User{Name: e.text("login"), Password: e.text("password"), Tags: tagsOf(e), CreateOnly: !e.flag("overwrite", true)}
		if own := e.child("permissions"); len(own.values) > 0 {
			user.Permissions = new(apiRights(own, defaults))
			own.done()
		}
		t.add(e, "", user)
	}
	if len(block.values) == 0 {
		return nil
	}
	return &defaults
}

// upstreamOptions is nil where federation is off.
func upstreamOptions(e entry) topology.Table {
	defer e.done()
	enabled, strategy, options := e.flag("enabled", false), e.text("strategy"), e.table("upstream")
	if enabled && strategy != "full" {
		e.note("strategy", "left out: the toolkit federates only with the strategy full")
	}
	if !enabled || strategy != "full" {
		return nil
	}
	return options.With(topology.Table{"trust-user-id": topology.Bool(true)})
}

// addUpstreams spells the mesh out, because the toolkit names each upstream after a host, not a location.
func (t *target) addUpstreams(from entry, vhosts, hosts []string, options topology.Table) {
	for _, vhost := range vhosts {
		if t.stopped() {
			return
		}
		for _, host := range hosts {
			uri := "amqp://credentials@" + host // which the writer turns into a variable
			if vhost != "/" {
				uri += "/" + url.PathEscape(vhost)
			}
			t.add(from, vhost, &topology.FederationUpstream{Name: host, URI: []string{uri}, Options: options})
		}
	}
}
