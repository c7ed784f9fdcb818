package topology

// Impact is the most that a kind of step can do to messages. A plan is blocked where it would drop any.
type Impact struct {
	Waiting WaitingImpact `json:"waiting"`
	ToCome  FutureImpact  `json:"toCome"`
}

// WaitingImpact is about the messages that are in queues when the step runs.
type WaitingImpact string

// The impacts on waiting messages.
const (
	Kept         WaitingImpact = "kept"
	Moved        WaitingImpact = "moved"
	MayBeDropped WaitingImpact = "may be dropped"
	Dropped      WaitingImpact = "dropped"
)

// FutureImpact is about the messages that are published after the step.
type FutureImpact string

// The impacts on messages that are still to come.
const (
	Unaffected      FutureImpact = "unaffected"
	GainARoute      FutureImpact = "gain a route"
	LoseARoute      FutureImpact = "lose a route"
	MeetNewSettings FutureImpact = "meet new settings"
	MayBeRefused    FutureImpact = "may be refused"
)

// Effect is what a step on a policy or an upstream means for one queue or exchange.
type Effect struct {
	Target Ref `json:"target"`
	// Settings go from what is in force now to what will be once the whole plan has run.
	Settings []FieldDiff `json:"settings"`
	// Load is what a queue held when the plan was made.
	Load *Load `json:"load,omitempty"`
}
