package topology

import (
	"encoding/json"
	"fmt"
	"slices"
)

// UnmarshalJSON finds the kind among Kinds, because two Refs are equal only if they point to the same one.
func (r *Ref) UnmarshalJSON(data []byte) error {
	type plain Ref
	decoded := struct {
		*plain
		Kind string `json:"kind"`
	}{plain: (*plain)(r)}
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	i := slices.IndexFunc(Kinds, func(kind *Kind) bool { return kind.Name == decoded.Kind })
	if i < 0 {
		return fmt.Errorf("%q is not a kind of object", decoded.Kind)
	}
	r.Kind = Kinds[i]
	return nil
}

// UnmarshalJSON keeps the type of each side. A password stays hidden.
func (d *FieldDiff) UnmarshalJSON(data []byte) error {
	var decoded Table
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	d.Path = decoded.Text("path")
	side := func(name string) Value {
		if d.Path == "password" && decoded[name] != nil {
			return Secret("")
		}
		return decoded[name]
	}
	d.From, d.To = side("from"), side("to")
	return nil
}
