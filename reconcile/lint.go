package reconcile

import (
	"os"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/lint"
	"github.com/sphere-rabbitmq/sprmq/reconcile/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// lintFile runs on a topology that loaded without an error.
func lintFile(wanted *topology.Topology) []topology.Diagnostic { return lint.Check(wanted) }

// lintAgainst finds what only the broker can show, before a plan is made.
func lintAgainst(wanted *topology.Topology, live *broker.Snapshot) []topology.Diagnostic {
	return lint.CheckVersion(wanted, live.Server.Version, live.Topology)
}

// Inspect is Validate for a caller that only looks at Result.Topology. It does
// not fail on lint's findings: a failed routing test is a reason to look.
func Inspect(options Options) (*Result, error) {
	options.Strict = false
	result, invalid := Validate(options)
	if !slices.ContainsFunc(result.Diagnostics, func(d topology.Diagnostic) bool { return d.Severity == topology.Error }) {
		return result, invalid
	}
	files, err := manifest.ReadFiles(options.FS, options.Files)
	if err != nil {
		return result, invalid
	}
	if options.YAML != nil {
		files = append(files, manifest.File{Name: "TOPOLOGY", Content: options.YAML})
	}
	if options.Variables == nil {
		options.Variables = os.Getenv
	}
	targets, err := loadTargets(files, options)
	if err != nil || slices.ContainsFunc(targets, func(t *target) bool { return !t.manifest.Valid() }) {
		return result, invalid
	}
	err = narrowVHosts(targets, options.VHosts)
	result.Topology = targets[0].wanted
	return result, err
}
