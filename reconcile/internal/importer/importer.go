// Package importer turns other tools' files into a topology file: RabbitMQ
// definitions, rabbit-mq-admin-toolkit mappings and federation folders, and the
// appsettings of RabbitMQ.Client.Core.DependencyInjection. Objects keep the
// names and arguments that those tools gave them, so a live broker needs no migration.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sphere-rabbitmq/sprmq/reconcile/internal/manifest"
	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Options supply what a file may not say.
type Options struct {
	// VHost takes the objects of a file that names no vhost. It defaults to "/".
	VHost string
	// Exchanges name the exchanges of an appsettings file, as SECTION=NAME, or
	// as NAME where it has one section. The default is the section's own name.
	Exchanges []string
}

// Result is an import.
type Result struct {
	// YAML is the topology file.
	YAML []byte
	// Notes list all that did not carry over, or had to be assumed.
	Notes []Note
	// Variables stand in YAML for passwords and for a template's placeholders, and must be set to use it.
	Variables []string
}

// Note is one thing that did not carry over as it was.
type Note struct {
	File    string `json:"file"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
}

func (n Note) String() string { return topology.Show(n.File) + ": " + n.Subject + ": " + n.Reason }

// Import tells each file's format by its content, and merges the files into one topology.
func Import(files []manifest.File, options Options) (*Result, error) {
	result, err := importOnce(files, options, false)
	if errors.Is(err, errInvalidTopology) {
		return importOnce(files, options, true)
	}
	return result, err
}

var errInvalidTopology = errors.New("the files do not make a valid topology")

const (
	// importName stands for the topology file that is being written.
	importName = "the import"
	// maxObjects is lower than a topology's, because an import spells out each object, and then reads it all again.
	maxObjects = 200_000
	// maxFaults is as many as anybody reads; a file of the wrong shape has one for each entry.
	maxFaults = 100
)

func importOnce(files []manifest.File, options Options, vetting bool) (*Result, error) {
	r := &run{options: options, vetting: vetting, noted: map[Note]bool{}, named: map[string]bool{}}
	var roots []entry
	for _, file := range files {
		roots = append(roots, r.parse(file)...)
	}
	var documents []*manifest.Document
	if global := slices.IndexFunc(roots, isFederationGlobal); global >= 0 {
		documents = r.readFederation(roots[global], slices.Delete(slices.Clone(roots), global, global+1))
	} else {
		into := r.newTarget(nil)
		for _, root := range roots {
			into.read(root)
		}
		documents = append(documents, into.describe())
	}
	if refusal := r.budget.Refusal(); refusal != nil {
		return nil, asError(*refusal)
	}
	for _, given := range options.Exchanges {
		if !r.named[given] && r.faults == nil {
			r.faults = append(r.faults, fmt.Errorf("EXCHANGE: %q matches no exchange section of an appsettings file; write SECTION=NAME for each, with commas between", given))
		}
	}
	if options.VHost != "" && !r.usedVHost && r.faults == nil {
		r.faults = append(r.faults, errors.New("VHOSTS: these files name their own vhosts, and an import is never narrowed; unset it"))
	}
	if err := errors.Join(r.faults...); err != nil {
		return nil, err
	}
	text, err := manifest.WriteTemplate(documents...)
	if err != nil {
		return nil, err
	}
	faults, variables := manifest.CheckTemplate(manifest.File{Name: importName, Content: text})
	if len(faults) > 0 {
		if last := faults[len(faults)-1]; last.Code == "too-complex" { // leaving out single objects would not help
			return nil, asError(last)
		}
		return nil, fmt.Errorf("%w: %s; correct them and import again", errInvalidTopology, faults[0].Message)
	}
	r.notePlaceholders(files, text, variables)
	return &Result{YAML: text, Notes: r.notes, Variables: variables}, nil
}

// run is the state of one Import.
type run struct {
	options Options
	// vetting checks each object by itself, which is slow, and finds those that a file cannot hold.
	vetting bool
	notes   []Note
	noted   map[Note]bool
	faults  []error
	// named holds the entries of options.Exchanges that found their section.
	named     map[string]bool
	usedVHost bool
	// objects counts those that were offered, kept or not.
	objects int
	budget  manifest.Budget
}

func (r *run) fail(err error) {
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, err)
	}
}

// stopped reports whether a limit has been reached, after which nothing more is read.
func (r *run) stopped() bool {
	return r.budget.Refusal() != nil || r.objects > maxObjects || len(r.faults) >= maxFaults
}

// admit charges object to the limits, and reports whether it fits.
func (r *run) admit(from entry, object topology.Object) bool {
	if r.stopped() {
		return false
	}
	r.objects++
	if r.objects > maxObjects {
		r.fail(fmt.Errorf("%s: the import grows past %d objects; split it, such as by vhost", from.file, maxObjects))
		return false
	}
	return r.budget.SpendObject(object, topology.Position{File: from.file})
}

func (r *run) note(file, subject, reason string) {
	if note := (Note{file, subject, reason}); !r.noted[note] {
		r.noted[note], r.notes = true, append(r.notes, note)
	}
}

// target gathers the objects of one document.
type target struct {
	*run
	topology topology.Topology
	// shared is what a location has already, or nil.
	shared *target
	// bindings wait until every end is known.
	bindings []pendingBinding
}

type pendingBinding struct {
	from    entry
	binding *topology.Binding
}

func (r *run) newTarget(shared *target) *target { return &target{run: r, shared: shared} }

func (t *target) read(root entry) {
	switch {
	case isDefinitions(root):
		t.readDefinitions(root)
	case root.has("virtualHosts"):
		root.fail("", "this is a sprmq topology already; use it as it is, with validate or plan")
	case isToolkit(root):
		t.readToolkit(root, bySeconds)
	case !t.readAppSettings(root):
		root.fail("", "this is no RabbitMQ definitions export, admin-toolkit mapping, or appsettings file with an exchange section, so it is "+useExport)
	}
}

// assumedVHost is for a file that names none.
func (t *target) assumedVHost(from entry) string {
	if t.usedVHost = true; t.options.VHost == "" {
		t.note(from.file, "the vhost", "the file does not name it, so it is written as /; SPHERE_RABBITMQ_VHOSTS gives another")
	}
	return cmp.Or(t.options.VHost, "/")
}

func subject(ref topology.Ref) string {
	if ref.Kind.Global || ref.Kind == topology.KindVHost || ref.Kind == topology.KindLimits {
		return ref.String()
	}
	return ref.String() + " in vhost " + topology.Show(ref.VHost)
}

// add puts object into vhost, or notes why it cannot go there.
func (t *target) add(from entry, vhost string, object topology.Object) {
	object.Info().VHost = vhost
	if t.admit(from, object) {
		t.keep(from, object)
	}
}

func (t *target) keep(from entry, object topology.Object) {
	ref, vhost := object.Ref(), object.Info().VHost
	if ref.Kind.Access {
		checkUserName(from, ref.Name)
	}
	if existing := t.get(ref); existing != nil {
		if diffs := topology.DiffFields(existing.Fields(), object.Fields()); len(diffs) > 0 && (ref.Kind != topology.KindVHost || len(object.Fields()) > 0) {
			t.note(from.file, subject(ref), "it is given again with another "+topology.Show(diffs[0].Path)+"; the first is kept")
		}
		return
	}
	if t.vetting {
		if reason := manifest.Objection(object); reason != "" {
			t.note(from.file, subject(ref), "left out: "+reason)
			return
		}
	}
	if !ref.Kind.Global && ref.Kind != topology.KindVHost {
		t.topology.Add(&topology.VHost{Meta: topology.Meta{VHost: vhost}, Name: vhost})
	}
	t.topology.Add(object)
}

func (t *target) get(ref topology.Ref) topology.Object {
	if object := t.topology.Get(ref); object != nil || t.shared == nil {
		return object
	}
	return t.shared.get(ref)
}

func (t *target) bind(from entry, vhost string, binding *topology.Binding) {
	binding.VHost = vhost
	if t.admit(from, binding) {
		t.bindings = append(t.bindings, pendingBinding{from, binding})
	}
}

func (t *target) describe() *manifest.Document {
	if t.stopped() {
		return &manifest.Document{}
	}
	missing := func(end topology.Ref) bool {
		return t.get(end) == nil && (end.Kind != topology.KindExchange || t.topology.Exchange(end.VHost, end.Name) == nil)
	}
	for _, pending := range t.bindings {
		binding := pending.binding
		ends := []topology.Ref{binding.From(), binding.To()}
		if i := slices.IndexFunc(ends, missing); i >= 0 {
			t.note(pending.from.file, subject(binding.Ref()), "left out: there is no "+ends[i].String())
		} else if binding.Exchange != "" || binding.RoutingKey != binding.Destination { // every queue has that one by itself
			t.keep(pending.from, binding)
		}
	}
	for _, object := range t.topology.Objects() {
		// Rights need their user. This leaves one who exists as they are.
		if ref := object.Ref(); ref.Kind.Access && t.get(topology.UserRef(ref.Name)) == nil {
			t.topology.Add(&topology.User{Name: ref.Name, CreateOnly: true})
			t.note(importName, topology.UserRef(ref.Name).String(), "added with createOnly: the files give this user rights, and do not define the user")
		}
	}
	return manifest.DescribeTemplate(&t.topology)
}
