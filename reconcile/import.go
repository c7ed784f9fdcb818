package reconcile

import (
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/importer"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
)

// Imported is a topology file made from other tools' files, and what did not carry over.
type Imported = importer.Result

// Import turns other tools' files into a topology file, without a broker. The one
// entry of VHosts names the vhost of a file that does not; exchanges name
// those of an appsettings file, as SECTION=NAME.
func Import(options Options, exchanges ...string) (*Imported, error) {
	files, err := manifest.ReadFiles(options.FS, options.Files)
	if len(options.YAML) > manifest.MaxBytes {
		return nil, invalid("TOPOLOGY is over the limit of %d MB; split the import", manifest.MaxBytes>>20)
	}
	if options.YAML != nil {
		files = append(files, manifest.File{Name: "TOPOLOGY", Content: options.YAML})
	}
	settings := importer.Options{Exchanges: exchanges}
	switch {
	case err != nil:
		return nil, invalid("%w", err)
	case len(files) == 0:
		return nil, invalid("nothing to import: set SPHERE_RABBITMQ_TOPOLOGY_FILE, or pass --file")
	case len(options.VHosts) > 1:
		return nil, invalid("for an import, VHOSTS takes one name: that of the vhost which the file does not name")
	case len(options.VHosts) == 1:
		settings.VHost = options.VHosts[0]
	}
	result, err := importer.Import(files, settings)
	if err != nil {
		return nil, invalid("%w", err)
	}
	return result, nil
}
