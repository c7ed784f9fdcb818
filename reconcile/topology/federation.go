package topology

import (
	"net/url"
	"strings"
)

// KindFederationUpstream describes FederationUpstream.
var KindFederationUpstream = &Kind{
	Name: "federationUpstream", Label: "federation upstream", Phase: phaseLinks, Plugin: "rabbitmq_federation",
	ListPath: func(vhost string) []string { return []string{"parameters", "federation-upstream", vhost} },
	Parse: func(row Table) Resource {
		value := row.Table("value")
		return &FederationUpstream{Meta: Meta{VHost: row.Text("vhost")}, Name: row.Text("name"), URI: value.Texts("uri"), Options: value.Without("uri")}
	},
}

// With this option, a link that stops leaves its queue at the upstream. Otherwise it deletes it, backlog and all.
const (
	CleanupMode  = "resource-cleanup-mode"
	CleanupNever = Text("never")
)

// BlockMesh generates an upstream for each other location.
const BlockMesh Block = "mesh"

// FederationUpstream is a broker that federated exchanges and queues draw from.
type FederationUpstream struct {
	Meta    `yaml:",inline"`
	Name    string   `yaml:"name" format:"name" doc:"The name that a policy refers to."`
	URI     []string `yaml:"uri" format:"secret" doc:"The upstream's AMQP URI, or one for each of its nodes."`
	Options Table    `yaml:"options,omitempty" doc:"RabbitMQ's upstream keys, such as ack-mode and expires."`
	// NewOptions join Options whenever the upstream is written. An upstream that differs in nothing else is left without them.
	NewOptions Table `yaml:"-"`
}

// Ref implements Object.
func (f *FederationUpstream) Ref() Ref {
	return Ref{Kind: KindFederationUpstream, VHost: f.VHost, Name: f.Name}
}

// Fields implements Object.
func (f *FederationUpstream) Fields() Table {
	return Table{"uri": listOf[URI](f.URI), "options": f.NewOptions.With(f.Options)}
}

// Over implements Partial.
func (f *FederationUpstream) Over(live Object) Object {
	plain := *f
	plain.NewOptions = nil
	if len(DiffFields(live.Fields(), plain.Fields())) == 0 {
		return &plain
	}
	return f
}

// Check implements Checked.
func (f *FederationUpstream) Check() []Diagnostic {
	return append(checkURIs(&f.Meta, "uri", f.URI), checkNoURI(&f.Meta, f.Options, "uri")...)
}

// Path implements Resource.
func (f *FederationUpstream) Path() []string {
	return []string{"parameters", "federation-upstream", f.VHost, f.Name}
}

// Body implements Resource.
func (f *FederationUpstream) Body() Table {
	return Table{"value": f.NewOptions.With(f.Options).With(Table{"uri": oneOrList(f.URI)})}
}

// checkURIs refuses what the broker would, before anything changes: its refusal quotes the password.
func checkURIs(meta *Meta, key string, uris []string) []Diagnostic {
	valid := len(uris) > 0
	for _, text := range uris {
		uri, err := url.Parse(text)
		valid = valid && err == nil && (strings.HasPrefix(text, "amqp://") || strings.HasPrefix(text, "amqps://")) &&
			!strings.ContainsAny(text, " #") && (uri.User != nil || !strings.Contains(uri.EscapedPath(), "@"))
	}
	if valid {
		return nil
	}
	return []Diagnostic{meta.fault("invalid-uri", key, key+" is not an AMQP URI", "write amqp://USER:PASSWORD@HOST/VHOST, with any sign or space in the password percent-encoded")}
}

// checkNoURI keeps URIs out of options, which plans show in full.
func checkNoURI(meta *Meta, options Table, keys ...string) (faults []Diagnostic) {
	for _, key := range keys {
		if options[key] != nil {
			faults = append(faults, meta.fault("uri-in-options", "options."+key, key+" does not belong in options", "move it to the entry's own URI key, where its credentials stay hidden"))
		}
	}
	return faults
}

// oneOrList writes a single URI as the management UI does.
func oneOrList(texts []string) Value {
	if len(texts) == 1 {
		return Text(texts[0])
	}
	return listOf[Text](texts)
}
