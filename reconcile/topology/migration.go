package topology

// Phase is a stage of a migration. docs/migration.md says what happens in each.
type Phase string

// The phases, in the order in which they run.
const (
	PhaseUnwind  Phase = "unwind"
	PhaseBuild   Phase = "build"
	PhaseShut    Phase = "shut"
	PhaseSwap    Phase = "swap"
	PhaseRefill  Phase = "refill"
	PhaseRebind  Phase = "rebind"
	PhaseCleanUp Phase = "clean up"
	PhaseDone    Phase = "done"
)

// Assurance is a reason to believe that nothing reaches a queue through the default exchange while it is absent.
type Assurance string

// The assurances.
const (
	Generated    Assurance = "the queue is a generated one"
	NoWriter     Assurance = "no other user may write to it"
	NeverUsed    Assurance = "the statistics show no publish"
	FileSaysSo   Assurance = "directPublishers is false"
	WritersPause Assurance = "its writers are paused"
)

// Migration is what a replacement involves and, once it has been tried, how far it got.
type Migration struct {
	// Phase is the next to run. It is empty after a run that did not begin this migration.
	Phase Phase `json:"phase,omitempty"`
	// Unfinished is set where an earlier run began it.
	Unfinished bool `json:"unfinished,omitempty"`
	// Moved counts the messages that this run put into the queue. It is nil in a plan, and for an exchange.
	Moved *int `json:"moved,omitempty"`
	// DefaultExchange says why no message that is sent through it will be lost. It is empty for an exchange, and where the change is blocked.
	DefaultExchange Assurance `json:"defaultExchange,omitempty"`
	// Resting are the queues that dead-letter into the target, and so are emptied too for that time.
	Resting   []string   `json:"resting,omitempty"`
	Consumers []Consumer `json:"consumers,omitempty"`
	// Paused are the users who are disconnected for the moment of the swap.
	Paused []PausedUser `json:"paused,omitempty"`
	// Warnings say what clients will meet afterwards.
	Warnings []string `json:"warnings,omitempty"`
}

// Consumer is a connection that consumes a queue.
type Consumer struct {
	// Connection is the broker's name for it, and Name the client's own, if it gave one.
	Connection string `json:"connection"`
	Name       string `json:"name,omitempty"`
	User       string `json:"user"`
	Host       string `json:"host"`
	// Library is the client library, as it names itself, with its version.
	Library string `json:"library,omitempty"`
	// Expect says what that library is known to do when its queue is replaced in the way that is planned.
	Expect string `json:"expect,omitempty"`
	// Missing is set after a migration from which it did not come back.
	Missing bool `json:"missing,omitempty"`
}

// String names the connection so that an operator can find it.
func (c Consumer) String() string {
	name := Show(c.Connection)
	if c.Name != "" {
		name = Show(c.Name) + " at " + name
	}
	return "connection " + name + " of user " + Show(c.User)
}

// PausedUser is a user whose connections are closed, in every vhost.
type PausedUser struct {
	Name string `json:"name"`
	// Connections counts those that are open, by vhost.
	Connections map[string]int `json:"connections,omitempty"`
}
