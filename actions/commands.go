// Package actions speaks to the GitHub Actions runner: masks, annotations,
// outputs and the step summary. The folders beside it are the Action's presets.
package actions

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

// annotationsAtMost is all that GitHub shows for a job.
const annotationsAtMost = 50

var (
	escapeData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")

	// A runner obeys "::" at the start of a line, and "##[" anywhere. Azure Pipelines obeys "##vso[".
	leadingCommand = regexp.MustCompile(`(?m)((?:^|\r)[\s\pZ\pC]*)::`)
	inlineCommand  = regexp.MustCompile(`(?i)(##(?:vso)?)\[`)
)

// Defuse puts a backslash into whatever a runner would take for a command.
func Defuse(text string) string {
	if strings.Contains(text, "::") {
		text = leadingCommand.ReplaceAllString(text, `$1\::`)
	}
	return escapeBracket(text, `\[`)
}

// DefuseJSON is Defuse for JSON, which still decodes to the same value.
func DefuseJSON(text string) string { return escapeBracket(text, `\u005b`) }

func escapeBracket(text, escaped string) string {
	if !strings.Contains(text, "##") { // far quicker than the expression, on a plan of megabytes
		return text
	}
	return inlineCommand.ReplaceAllString(text, "${1}"+escaped)
}

// Mask has the runner hide secrets from here to the end of the job.
func Mask(log io.Writer, secrets []string) {
	for _, secret := range slices.Compact(slices.Sorted(slices.Values(secrets))) {
		if topology.Maskable(secret) {
			fmt.Fprintf(log, "::add-mask::%s\n", escapeData.Replace(secret))
		}
	}
}

// Annotate puts each diagnostic on its line, errors first.
func Annotate(log io.Writer, diagnostics []topology.Diagnostic) {
	sorted := slices.SortedStableFunc(slices.Values(diagnostics), func(a, b topology.Diagnostic) int { return cmp.Compare(a.Severity, b.Severity) })
	for _, d := range sorted[:min(len(sorted), annotationsAtMost)] {
		place := "file=" + escapeProperty.Replace(strings.TrimPrefix(d.File, os.Getenv("GITHUB_WORKSPACE")+"/"))
		if d.Line > 0 {
			place += fmt.Sprintf(",line=%d,col=%d", d.Line, d.Column)
		}
		command(log, fmt.Sprintf("%s %s,title=%s", d.Severity, place, escapeProperty.Replace(d.Code)), d.Message+"; "+d.Remedy)
	}
}

// Fail shows why the step failed on the run's own page.
func Fail(log io.Writer, reason string) { command(log, "error title=sprmq", reason) }

func command(log io.Writer, head, message string) {
	fmt.Fprintln(log, escapeBracket("::"+head+"::"+escapeData.Replace(message), `\[`))
}
