package reconcile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// loadTargets gives one target for each broker that the files speak for.
func loadTargets(files []manifest.File, options Options) ([]*target, error) {
	whole := manifest.Load(files, options.Variables)
	var names []string
	var targets []*target
	for _, location := range whole.Locations {
		if names = append(names, location.Location); len(options.Locations) == 0 || slices.Contains(options.Locations, location.Location) {
			t := &target{location: location.Location, manifest: location, options: options}
			t.options.Connection = locationConnection(location.Location, options)
			targets = append(targets, t)
		}
	}
	err := checkNames("LOCATIONS", options.Locations, names)
	switch {
	case err != nil && !whole.Valid(): // the location may be in a file that could not be read
		return []*target{{manifest: whole, options: options}}, nil
	case names == nil:
		return []*target{{manifest: whole, options: options}}, err
	}
	return targets, err
}

var locationVariable = regexp.MustCompile(`^` + rmq.EnvPrefix +
	`LOCATION_\w+_(MANAGEMENT_URL|AMQP_HOST|(CONNECTION_STRING|USERNAME|PASSWORD)(_FILE)?|TLS_((CA|CERT|KEY)_FILE|SERVER_NAME))$`)

// IsLocationVariable reports whether name has the form of a location's own connection setting.
func IsLocationVariable(name string) bool { return locationVariable.MatchString(name) }

// locationConnection takes no address or credential from the run's own
// settings, which would send one cluster's topology or password to another.
func locationConnection(location string, options Options) rmq.Config {
	own := func(setting string) string { return options.Variables(manifest.LocationVariable(location, setting)) }
	return rmq.Config{
		IgnoreEnvironment: true, Logger: options.Connection.Logger, ConnectionName: options.Connection.ConnectionName,
		ManagementURL: own("MANAGEMENT_URL"), Hosts: strings.Fields(strings.ReplaceAll(own("AMQP_HOST"), ",", " ")),
		ConnectionString: own("CONNECTION_STRING"), ConnectionStringFile: own("CONNECTION_STRING_FILE"),
		Username: own("USERNAME"), UsernameFile: own("USERNAME_FILE"), Password: own("PASSWORD"), PasswordFile: own("PASSWORD_FILE"),
		TLSCAFile:   cmp.Or(own("TLS_CA_FILE"), options.Connection.TLSCAFile, options.Variables(rmq.EnvPrefix+"TLS_CA_FILE")),
		TLSCertFile: own("TLS_CERT_FILE"), TLSKeyFile: own("TLS_KEY_FILE"), TLSServerName: own("TLS_SERVER_NAME"),
	}
}
