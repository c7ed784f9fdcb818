package plan

import (
	"fmt"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/effective"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// A federated exchange has a queue at each upstream, which no call to this
// broker can count. Its link deletes that queue whenever it stops, and it stops
// at any change to the exchange, to its policy or to the upstream.

// link is one upstream that an object draws from.
type link struct {
	upstream string
	// overrides are the options that an upstream set gives it.
	overrides topology.Table
}

// linksOf lists the links that an object may have to any of upstreams.
func (v *view) linksOf(inForce effective.InForce, upstreams []*topology.FederationUpstream, sets map[string][]topology.Table) (links []link) {
	for _, one := range inForce.Cases() {
		set, pattern := one.Get(effective.FederationUpstreamSet).Text(), one.Get(effective.FederationUpstreamPattern)
		for _, upstream := range upstreams {
			byName := one.Get(effective.FederationUpstream).Text() == upstream.Name
			byPattern := pattern.Value != nil && v.pattern(pattern.Text()).Match(upstream.Name) != effective.No
			if byName || byPattern || set == "all" {
				links = append(links, link{upstream: upstream.Name})
			}
			for _, member := range sets[set] {
				if member.Text("upstream") == upstream.Name {
					links = append(links, link{upstream.Name, member})
				}
			}
		}
	}
	return links
}

func (v *view) federation(vhost string) Fact[Federation] {
	return ask(v, AskFederation, v.observed.Federation, topology.VHostRef(vhost))
}

// survivesAStop reports whether a link with these options leaves every message at the upstream.
func survivesAStop(options topology.Table) bool {
	return options[topology.CleanupMode] == topology.CleanupNever && options.Text("ack-mode") != "no-ack"
}

// lostByStop says what stopping an exchange's links would drop. With only set, it looks at the link to that upstream alone.
func (v *view) lostByStop(inForce effective.InForce, only string) string {
	exchange := inForce.Object().Ref()
	if exchange.Kind != topology.KindExchange || !inForce.Federated() {
		return ""
	}
	federation := v.federation(exchange.VHost)
	if federation.Unknown != "" {
		return cannotTell("what the federation links of %s would drop", exchange, federation.Unknown)
	}
	var unsafe []string
	for _, upstream := range federation.Value.Upstreams {
		versions := []topology.Table{upstream.Options}
		if step := v.steps[upstream.Ref()]; only == "" && step != nil && step.To != nil { // it may have been written by then
			versions = append(versions, step.To.Fields().Table("options"))
		}
		for _, l := range v.linksOf(inForce, []*topology.FederationUpstream{upstream}, federation.Value.Sets) {
			drops := slices.ContainsFunc(versions, func(options topology.Table) bool { return !survivesAStop(options.With(l.overrides)) })
			if drops && (only == "" || only == l.upstream) {
				unsafe = append(unsafe, l.upstream)
			}
		}
	}
	if len(unsafe) == 0 {
		return ""
	}
	return fmt.Sprintf("it stops the federation link of %s to %s, which then drops all that waits at the upstream; "+
		"once nothing waits there, give the upstream %s: never and an ack-mode other than no-ack, and later changes are safe",
		exchange, topology.ShowSome(slices.Compact(unsafe)), topology.CleanupMode)
}

func restartsLinks(v *view, change *topology.Change) []string {
	return v.eachShift(change, func(s shift) string { return v.lostByStop(s.before, "") })
}

func stopsExchangeLinks(v *view, change *topology.Change) []string {
	if change.Action == topology.Replace && len(change.Fields) == 0 { // only its unfinished migration is left, which must be able to end
		return nil
	}
	return reasonIf(v.lostByStop(v.policiesNow().On(change.From), ""))
}

func stopsUpstreamLinks(v *view, change *topology.Change) (reasons []string) {
	for _, end := range ends(v.live) {
		if end.Info().VHost == change.Target.VHost && !v.goes(end.Ref()) {
			reasons = append(reasons, reasonIf(v.lostByStop(v.policiesNow().On(end), change.Target.Name))...)
		}
	}
	return reasons
}

// stopsNamesakes is for a quirk of the plugin: writing an upstream restarts the links to any upstream of that name, in every vhost.
func stopsNamesakes(v *view, change *topology.Change) (reasons []string) {
	namesakes := ask(v, AskNamesakes, v.observed.Namesakes, change.Target)
	if namesakes.Unknown != "" {
		return []string{cannotTell("whether another vhost has a %s too", change.Target, namesakes.Unknown)}
	}
	for _, other := range namesakes.Value {
		if !survivesAStop(other.Options) {
			reasons = append(reasons, fmt.Sprintf("RabbitMQ would also restart the links to the upstream of that name in vhost %s, which then drop all that waits there; "+
				"choose another name, or first give that one %s: never", topology.Show(other.VHost), topology.CleanupMode))
		}
	}
	return reasons
}

// upstreamEffects names the objects that draw from an upstream, or will.
func (v *view) upstreamEffects(change *topology.Change) (effects []topology.Effect) {
	upstream, _ := change.From.(*topology.FederationUpstream)
	settings, moment := change.Fields, v.before
	switch name := topology.Text(change.Target.Name); change.Action {
	case topology.Create:
		upstream, moment = change.To.(*topology.FederationUpstream), v.after
		settings = []topology.FieldDiff{{Path: "link", To: name}}
	case topology.Delete:
		settings = []topology.FieldDiff{{Path: "link", From: name}}
	}
	for _, end := range ends(v.live) {
		if end.Info().VHost != upstream.VHost || v.goes(end.Ref()) {
			continue
		}
		inForce := moment().router.On(end)
		if inForce.Federated() && len(v.linksOf(inForce, []*topology.FederationUpstream{upstream}, v.federation(upstream.VHost).Value.Sets)) > 0 {
			effects = append(effects, topology.Effect{Target: end.Ref(), Settings: settings})
		}
	}
	return effects
}

// stopsShovel is for a shovel that loses messages when it stops, as it does at any change.
func stopsShovel(_ *view, change *topology.Change) []string {
	switch options := change.From.(*topology.Shovel).Options; {
	case options["src-exchange"] != nil && options["src-queue"] == nil:
		return []string{"the shovel takes from an exchange through a temporary queue, which goes with all that waits in it; a shovel from a src-queue can change safely"}
	case options.Text("ack-mode") == "no-ack":
		return []string{"the shovel has ack-mode: no-ack, so it drops all that it has taken and not yet passed on"}
	}
	return nil
}

// reasonIf is a guard's answer for one reason, which may be empty.
func reasonIf(reason string) []string {
	if reason == "" {
		return nil
	}
	return []string{reason}
}
