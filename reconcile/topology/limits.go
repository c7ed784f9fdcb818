package topology

// KindLimits describes Limits.
var KindLimits = &Kind{
	Name: "limits", Label: "limits of vhost", Phase: phaseSettings,
	ListPath: func(vhost string) []string { return []string{"vhost-limits", vhost} },
	Parse: func(row Table) Resource {
		limits := &Limits{Meta: Meta{VHost: row.Text("vhost")}}
		for key, limit := range limits.byKey() {
			if value, ok := row.Table("value").Int(key); ok {
				*limit = &value
			}
		}
		return limits
	},
}

// Limits cap what one vhost may hold.
type Limits struct {
	Meta           `yaml:",inline"`
	MaxConnections *int64 `yaml:"maxConnections,omitempty" doc:"The most connections that the vhost takes."`
	MaxQueues      *int64 `yaml:"maxQueues,omitempty" doc:"The most queues that the vhost takes."`
}

func (l *Limits) byKey() map[string]**int64 {
	return map[string]**int64{"max-connections": &l.MaxConnections, "max-queues": &l.MaxQueues}
}

// Ref implements Object.
func (l *Limits) Ref() Ref { return Ref{Kind: KindLimits, VHost: l.VHost, Name: l.VHost} }

// Fields implements Object.
func (l *Limits) Fields() Table {
	fields := Table{}
	for key, limit := range l.byKey() {
		if *limit != nil {
			fields[key] = Int(**limit)
		}
	}
	return fields
}

// Path implements Resource. The broker keeps the limits as one parameter, so one call sets them all.
func (l *Limits) Path() []string { return []string{"parameters", "vhost-limits", l.VHost, "limits"} }

// Body implements Resource.
func (l *Limits) Body() Table { return Table{"value": l.Fields()} }
