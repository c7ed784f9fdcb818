package reconcile

import (
	"context"

	planner "github.com/sphere-rabbitmq/sprmq/reconcile/internal/plan"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/broker"
	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
	rmq "github.com/sphere-rabbitmq/sprmq/runtime"
)

// Export writes what the broker holds as a topology file, with no password or
// hash in it. Files are optional: they lend their broker block and their vhosts.
func Export(ctx context.Context, options Options) ([]byte, *Result, error) {
	if len(options.Locations) > 0 && len(options.Files) == 0 && options.YAML == nil {
		return nil, &Result{}, invalid("LOCATIONS needs the files that name them; set SPHERE_RABBITMQ_TOPOLOGY_FILE")
	}
	result, from := &Result{}, &target{manifest: &manifest.Manifest{}, options: options, wanted: &topology.Topology{}}
	vhosts := options.VHosts
	if len(options.Files) > 0 || options.YAML != nil {
		options.VHosts, options.Queues = nil, nil
		targets, err := load(options, result)
		if err != nil {
			return nil, result, err
		}
		if len(targets) > 1 {
			return nil, result, invalid("an export is of one broker, and the files name %d locations; choose one with SPHERE_RABBITMQ_LOCATIONS", len(targets))
		}
		if from = targets[0]; len(vhosts) == 0 {
			vhosts = from.wanted.VHosts()
		}
	}
	r, err := from.connect()
	if err != nil {
		return nil, result, err
	}
	defer r.broker.Close()
	result.Secrets = append(result.Secrets, r.broker.Endpoint().Password)
	ours, err := r.readForExport(ctx, vhosts)
	if err != nil {
		return nil, result, err
	}
	document := manifest.Describe(ours)
	if options.IncludeBroker {
		document.Broker = &manifest.Broker{
			ManagementURL: r.broker.Endpoint().ManagementURL,
			Username:      "${" + rmq.EnvPrefix + "USERNAME}", Password: "${" + rmq.EnvPrefix + "PASSWORD}",
		}
	}
	content, err := manifest.Write(document)
	return content, result, err
}

func (r *run) readForExport(ctx context.Context, vhosts []string) (*topology.Topology, error) {
	operator, visible, err := r.broker.Survey(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkNames("VHOSTS", vhosts, visible); err != nil {
		return nil, err
	}
	narrowed := len(vhosts) > 0
	if !narrowed {
		vhosts = visible
	}
	if !operator.Has("administrator") {
		r.log.Warn("the export leaves out the kinds that this user's tags cannot read, such as users and operator policies")
	}
	if err := r.read(ctx, broker.Extent{VHosts: vhosts, Scopes: operator.Readable(vhosts, !narrowed || r.options.IncludeUsers)}); err != nil {
		return nil, err
	}
	settled := r.migrations.Settled // an unfinished migration holds bindings, and maybe a queue, in its helpers
	owner := planner.NewOwnership(&topology.Topology{Ignore: r.wanted.Ignore}, settled, "")
	ours := settled.Filter(func(object topology.Object) bool {
		if user, ok := object.(*topology.User); ok {
			user.PasswordHash = ""
			return true
		}
		return object.Ref().Kind == topology.KindVHost || owner.Ours(object)
	})
	if narrowed {
		ours = ours.Narrow(vhosts)
	}
	return ours, nil
}
