package journal

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Pause is the record of users who are locked out. It is stored as a global parameter.
type Pause struct {
	VHost string `json:"vhost"`
	// Limits holds each user's max-connections from before. It is negative where there was none.
	Limits map[string]int64 `json:"limits"`
}

// Name is the parameter's.
func (p Pause) Name() string {
	hash := sha256.Sum256([]byte("vhost " + p.VHost))
	return fmt.Sprintf("%s%x.pause", Prefix, hash[:8])
}

// Value is JSON inside a text, which the broker hands back as it was given.
func (p Pause) Value() topology.Text {
	encoded, _ := json.Marshal(p) // names and numbers can always be written
	return topology.Text(encoded)
}

// ReadPause reports false for any other global parameter.
func ReadPause(name string, value topology.Value) (pause Pause, ok bool) {
	text, _ := value.(topology.Text)
	ok = IsHelper(name) && json.Unmarshal([]byte(text), &pause) == nil
	return pause, ok && pause.Name() == name
}
