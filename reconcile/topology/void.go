package topology

import (
	"maps"
	"slices"
)

// VoidAsShown is how the management API shows a Void, so the two cannot be told apart by reading.
const VoidAsShown Text = "undefined"

// WithVoids returns a copy of a binding's arguments, as a broker shows them, with Void for each VoidAsShown.
func (v Table) WithVoids() Table {
	table := maps.Clone(v)
	for key, value := range table {
		table[key] = withVoids(value)
	}
	return table
}

func withVoids(value Value) Value {
	switch v := value.(type) {
	case Text:
		if v == VoidAsShown {
			return Void{}
		}
	case Table:
		return v.WithVoids()
	case List:
		list := make(List, len(v))
		for i, item := range v {
			list[i] = withVoids(item)
		}
		return list
	}
	return value
}

// HoldsVoid reports whether an argument is Void, at any depth. Only AMQP can make such a binding.
func (b *Binding) HoldsVoid() bool { return holdsVoid(b.Arguments) }

func holdsVoid(value Value) bool {
	switch v := value.(type) {
	case Void:
		return true
	case Table:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), holdsVoid)
	case List:
		return slices.ContainsFunc(v, holdsVoid)
	}
	return false
}
