package manifest

import (
	"fmt"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// The limits on one run: all its files and locations together.
const (
	// MaxBytes limits the files as they are stored.
	MaxBytes = 64 << 20
	// MaxValues limits keys, values and list entries, with aliases expanded.
	MaxValues = 2_000_000
	// MaxObjects limits what is declared and what shorthands generate.
	MaxObjects = 1_000_000
	// maxText limits the text that aliases, variables and shorthands multiply into.
	maxText = 2 * MaxBytes
	// maxFaults is far more than anybody reads. Each costs memory, and a file can have one for each value.
	maxFaults = 10_000
	maxDepth  = 64
)

// Budget counts a run's input against the limits. Each part is charged before it
// is built, so that a refusal is cheap. The zero value has nothing spent.
type Budget struct {
	// parsed is charged before the parser runs, which builds all of a document at once.
	parsed int
	spent  cost
	faults int
	// refusal is set by the first limit that is passed. Nothing is read or built after that.
	refusal *topology.Diagnostic
}

type cost struct{ values, text, objects int }

func (c cost) plus(more cost) cost {
	return cost{c.values + more.values, c.text + more.text, c.objects + more.objects}
}

func (c cost) minus(less cost) cost { return c.plus(less.times(-1)) }

func (c cost) times(n int) cost { return cost{c.values * n, c.text * n, c.objects * n} }

// Refusal says which limit was passed, and where. It is nil while none has been.
func (b *Budget) Refusal() *topology.Diagnostic { return b.refusal }

func (b *Budget) exhausted() bool { return b.refusal != nil }

func (b *Budget) refuse(at topology.Position, message, remedy string) {
	if b.refusal == nil {
		b.refusal = &topology.Diagnostic{Severity: topology.Error, Code: "too-complex", Position: at, Message: message, Remedy: remedy}
	}
}

// fits reports whether there is room for more, and refuses the run where there is not.
func (b *Budget) fits(more cost, at topology.Position) bool {
	const repeats = "look for an alias or a variable that is repeated many times, or split the files over several runs"
	switch total := b.spent.plus(more); {
	case total.values > MaxValues:
		b.refuse(at, fmt.Sprintf("the files grow past %d values here, counting each alias and location in full", MaxValues), repeats)
	case total.text > maxText:
		b.refuse(at, fmt.Sprintf("the files grow past %d MB here, counting each alias, variable, shorthand and location in full", maxText>>20), repeats)
	case total.objects > MaxObjects:
		b.refuse(at, fmt.Sprintf("the topology grows past %d objects here, counting generated ones and each location's", MaxObjects),
			"split the files over several runs")
	}
	return !b.exhausted()
}

func (b *Budget) spend(more cost, at topology.Position) bool {
	fits := b.fits(more, at)
	b.spent = b.spent.plus(more)
	return fits
}

// SpendValues charges values that another parser read, and reports whether they fit.
func (b *Budget) SpendValues(values int, at topology.Position) bool {
	return b.spend(cost{values: values}, at)
}

// SpendObject charges object, and reports whether it fits.
func (b *Budget) SpendObject(object topology.Object, at topology.Position) bool {
	return !b.exhausted() && b.spend(cost{objects: 1, text: textOf(object)}, at)
}

// textOf sizes the parts of an object that a shorthand can copy from one entry into many.
func textOf(object topology.Object) int {
	switch o := object.(type) {
	case *topology.Queue:
		return len(o.Name) + sizeOf(o.Arguments)
	case *topology.Exchange:
		return len(o.Name) + sizeOf(o.Arguments)
	case *topology.Binding:
		return len(o.RoutingKey) + sizeOf(o.Arguments)
	}
	return sizeOf(object.Fields())
}

func sizeOf(value topology.Value) int {
	const perEntry = 32
	size := 0
	switch v := value.(type) {
	case topology.Text:
		size = len(v)
	case topology.URI:
		size = len(v)
	case topology.List:
		for _, item := range v {
			size += perEntry + sizeOf(item)
		}
	case topology.Table:
		for key, item := range v {
			size += perEntry + len(key) + sizeOf(item)
		}
	}
	return size
}

// admit reports whether the parser may be given file. It counts the signs that can
// begin a value or a comment, and allows two values for each, as in `{a, b}`.
func (b *Budget) admit(file File) bool {
	const maxSigns = MaxValues / 2
	line, lineStart := 1, 0
	for i, sign := range file.Content {
		switch sign {
		case '\n':
			line, lineStart = line+1, i+1
		case ':', '?', '#':
			b.parsed++
		case ',', '[', '{': // inside brackets the parser also holds every token to the end
			b.parsed += 3
		case '-':
			if i+1 == len(file.Content) || file.Content[i+1] <= ' ' || file.Content[i+1] > '~' {
				b.parsed++
			}
		}
		if b.parsed > maxSigns {
			b.refuse(topology.Position{File: file.Name, Line: line, Column: max(1, i-lineStart+1)},
				fmt.Sprintf("the files hold more than about %d keys and list entries, where one inside brackets counts more", maxSigns),
				"check that this is the right file, or split the files over several runs")
			break
		}
	}
	return !b.exhausted()
}
