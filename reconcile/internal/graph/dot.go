package graph

import (
	"fmt"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// DOT gives the graph for Graphviz, which has no limit on its size.
func (g *Graph) DOT() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("digraph topology {")
	line("  graph [rankdir=LR, nodesep=0.15, fontname=Helvetica, color=%q]", styles["queue"].stroke)
	line("  node [style=filled, fontname=Helvetica, fontsize=12, fontcolor=%q]", textColour)
	line("  edge [fontname=Helvetica, fontsize=10]")
	for i, nodes := range g.vhosts() {
		line("  subgraph cluster_%d {", i)
		line("    label=%s", dotLabel("vhost "+topology.Show(nodes[0].ref.VHost)))
		for _, n := range nodes {
			shape, colours := "box", styles[n.style()]
			if n.ref.Kind == topology.KindExchange {
				shape = "hexagon"
			}
			line("    %s [label=%s, shape=%s, fillcolor=%q, color=%q]", n.id, dotLabel(n.lines()...), shape, colours.fill, colours.stroke)
		}
		line("  }")
	}
	for _, e := range g.edges {
		attributes := "label=" + dotLabel(e.lines()...)
		if e.fallback {
			attributes += ", style=dashed"
		}
		if e.mark != unmarked {
			attributes += fmt.Sprintf(", color=%q, penwidth=2", styles[string(e.mark)].stroke)
		}
		line("  %s -> %s [%s]", e.from.id, e.to.id, attributes)
	}
	line("}")
	return text.String()
}

// Graphviz reads both backslash escapes and HTML entities in a label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

func dotLabel(lines ...string) string {
	return `"` + dotEscapes.Replace(strings.Join(lines, "\n")) + `"`
}
