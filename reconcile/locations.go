package reconcile

import "github.com/sphere-rabbitmq/sprmq/reconcile/manifest"

// loadTargets gives one target for each broker that the files speak for.
func loadTargets(files []manifest.File, options Options) ([]*target, error) {
	return []*target{{manifest: manifest.Load(files, options.Variables), options: options}}, checkNames("LOCATIONS", options.Locations, nil)
}
