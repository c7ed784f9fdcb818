package topology

import "slices"

// KindShovel describes Shovel.
var KindShovel = &Kind{
	Name: "shovel", Label: "shovel", Phase: phaseLinks, Plugin: "rabbitmq_shovel",
	ListPath: func(vhost string) []string { return []string{"parameters", "shovel", vhost} },
	Parse: func(row Table) Resource {
		value := row.Table("value")
		return &Shovel{
			Meta: Meta{VHost: row.Text("vhost")}, Name: row.Text("name"),
			SourceURI: value.Texts("src-uri"), DestinationURI: value.Texts("dest-uri"), Options: value.Without("src-uri", "dest-uri"),
		}
	},
}

// Shovel moves messages from one broker or vhost to another.
type Shovel struct {
	Meta           `yaml:",inline"`
	Name           string   `yaml:"name" format:"name" doc:"The shovel's name."`
	SourceURI      []string `yaml:"sourceUri" format:"secret" doc:"The AMQP URI to take messages from, or one for each node."`
	DestinationURI []string `yaml:"destinationUri" format:"secret" doc:"The AMQP URI to send messages to, or one for each node."`
	Options        Table    `yaml:"options" doc:"RabbitMQ's shovel keys, such as src-queue and dest-exchange."`
}

// Ref implements Object.
func (s *Shovel) Ref() Ref { return Ref{Kind: KindShovel, VHost: s.VHost, Name: s.Name} }

// Fields implements Object.
func (s *Shovel) Fields() Table {
	return Table{"sourceUri": listOf[URI](s.SourceURI), "destinationUri": listOf[URI](s.DestinationURI), "options": s.Options}
}

// Check implements Checked.
func (s *Shovel) Check() []Diagnostic {
	return slices.Concat(checkURIs(&s.Meta, "sourceUri", s.SourceURI), checkURIs(&s.Meta, "destinationUri", s.DestinationURI),
		checkNoURI(&s.Meta, s.Options, "src-uri", "dest-uri"))
}

// Path implements Resource.
func (s *Shovel) Path() []string { return []string{"parameters", "shovel", s.VHost, s.Name} }

// Body implements Resource.
func (s *Shovel) Body() Table {
	return Table{"value": s.Options.With(Table{"src-uri": oneOrList(s.SourceURI), "dest-uri": oneOrList(s.DestinationURI)})}
}
