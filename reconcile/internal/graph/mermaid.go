package graph

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// Mermaid draws no more than this unless the page that hosts it says so, and GitHub's do not.
const (
	mermaidMaxEdges = 500
	mermaidMaxBytes = 50_000
)

// FitsMermaid reports whether the graph is within Mermaid's default limits.
func (g *Graph) FitsMermaid() bool {
	return len(g.edges) < mermaidMaxEdges && len(g.Mermaid()) < mermaidMaxBytes
}

// Mermaid gives a flowchart: exchanges are hexagons, and queues boxes.
func (g *Graph) Mermaid() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line(`%%%%{init: {"flowchart": {"nodeSpacing": 14, "rankSpacing": 60, "padding": 8, "wrappingWidth": 400}}}%%%%`)
	line("flowchart LR")
	members := map[string][]string{}
	for i, nodes := range g.vhosts() {
		line(`  subgraph v%d [%s]`, i, mermaidLabel([]string{"vhost " + topology.Show(nodes[0].ref.VHost)}, false))
		line("    direction LR")
		for _, n := range nodes {
			shape := "    %s[%s]"
			if n.ref.Kind == topology.KindExchange {
				shape = "    %s{{%s}}"
			}
			line(shape, n.id, mermaidLabel(n.lines(), true))
			members[n.style()] = append(members[n.style()], n.id)
		}
		line("  end")
		line("  style v%d fill:none,stroke:%s", i, styles["queue"].stroke)
	}
	marked := map[mark][]string{}
	for i, e := range g.edges {
		arrow := "-->"
		if e.fallback {
			arrow = "-.->"
		}
		if lines := e.lines(); len(lines) > 0 {
			arrow += "|" + mermaidLabel(lines, false) + "|"
		}
		line("  %s %s %s", e.from.id, arrow, e.to.id)
		if e.mark != unmarked {
			marked[e.mark] = append(marked[e.mark], strconv.Itoa(i))
		}
	}
	for _, style := range slices.Sorted(maps.Keys(members)) {
		line("  classDef %s fill:%s,stroke:%s,color:%s", style, styles[style].fill, styles[style].stroke, textColour)
		line("  class %s %s", strings.Join(members[style], ","), style)
	}
	for _, m := range slices.Sorted(maps.Keys(marked)) {
		line("  linkStyle %s stroke:%s,stroke-width:2px", strings.Join(marked[m], ","), styles[string(m)].stroke)
	}
	return text.String()
}

func mermaidLabel(lines []string, boldFirst bool) string {
	for i, line := range lines {
		lines[i] = mermaidText(line)
	}
	if boldFirst {
		lines[0] = "<b>" + lines[0] + "</b>"
	}
	return `"` + strings.Join(lines, "<br>") + `"`
}

const zeroWidthSpace = "#8203;"

// mermaidText writes as an entity whatever Mermaid, its Markdown or HTML might read as syntax.
func mermaidText(text string) string {
	var escaped strings.Builder
	var previous rune
	for i, r := range text {
		plain := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("(),/", r)
		switch r {
		case '.', '-', '_': // these start links, lists and emphasis, but not inside a word
			plain = (unicode.IsLetter(previous) || unicode.IsDigit(previous)) && !strings.HasSuffix(strings.ToLower(text[:i]), "www")
		case ' ': // "direction LR" is a statement even inside quotes
			plain = unicode.IsLetter(previous) && !strings.HasSuffix(text[:i], "direction") || previous == ','
		}
		if previous = r; plain {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "#%d;", r)
		}
		// Mermaid 11 looks for formulas, line breaks and icons after it has decoded the entities.
		if r == '$' || r == '\\' || strings.HasPrefix(text[i:], ":fa-") {
			escaped.WriteString(zeroWidthSpace)
		}
	}
	return escaped.String()
}
