package manifest

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sphere-rabbitmq/sprmq/reconcile/topology"
)

const (
	// quoteWidth is the most characters of a line that are quoted.
	quoteWidth = 160
	// Masking a shorter secret wherever it appears would garble every message, and so give it away.
	minSecretBytes = 4
)

// maxQuotes is how many diagnostics of one code get their line, which is slow to make safe.
var maxQuotes = map[topology.Severity]int{topology.Error: 1000, topology.Warning: 50}

// These find a secret by its key, even a misspelt one in a file that does not parse.
const secretWords = `[\w.-]*(?:(?:pas+w?(?:or|ro|r|o)?d|pass|pwd|secret|token|hash|credentials?|connection_?string|webhook_url)\w*|uri|variables)["']?`

var (
	secretValue = regexp.MustCompile(`(?i)((?:^|[^\w${-])` + secretWords + `\s*[:=]\s*|\{` + secretWords + `\s*:\s+|(?:^|[,{])[\s-]*` + secretWords + `\s+)\S.*`)
	secretBlock = regexp.MustCompile(`(?i)^[\s-]*["']?` + secretWords + `\s*:`)
	afterKey    = regexp.MustCompile(`^([\s-]*(?:[\w.-]+:\s+)?)\S.*`)
)

// Report adds diagnostics, with the lines that they point at.
func (m *Manifest) Report(diagnostics ...topology.Diagnostic) {
	if len(diagnostics) == 0 {
		return
	}
	readers := map[string]*lineReader{}
	for _, file := range m.files {
		readers[file.Name] = newLineReader(file)
	}
	var masks []string
	for _, secret := range m.Secrets() {
		masks = append(masks, secret, "***")
	}
	mask := strings.NewReplacer(masks...)

	m.Diagnostics = append(m.Diagnostics, diagnostics...)
	slices.SortStableFunc(m.Diagnostics, func(a, b topology.Diagnostic) int {
		return cmp.Or(a.Compare(b.Position), cmp.Compare(a.Code, b.Code))
	})
	quotes := map[string]int{}
	for i := range m.Diagnostics {
		d := &m.Diagnostics[i]
		d.Message, d.Remedy = mask.Replace(topology.HideCredentials(d.Message)), mask.Replace(d.Remedy)
		quotes[d.Code]++
		reader := readers[d.File]
		if reader == nil || quotes[d.Code] > maxQuotes[d.Severity] {
			continue
		}
		if lines := reader.upTo(d.Line); lines != nil {
			d.SourceLine, d.Caret = quote(lines, d.Column, mask)
		}
	}
	m.Diagnostics = slices.Compact(m.Diagnostics) // an anchor's fault is met at each of its aliases
}

// underSecret reports whether the last of lines stands under variables, or continues a secret's value.
func underSecret(lines [][]byte) bool {
	indentOf := func(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " \t\u00a0")) }
	last := lines[len(lines)-1]
	within := indentOf(last)
	if bytes.HasPrefix(last[within:], []byte("-")) { // a list may stand level with its key
		within++
	}
	for _, line := range slices.Backward(lines[max(0, len(lines)-lookBack) : len(lines)-1]) {
		line = line[:min(len(line), quoteWidth)]
		if text := bytes.TrimSpace(line); len(text) == 0 || text[0] == '#' || indentOf(line) >= within {
			continue
		}
		if within = indentOf(line); secretBlock.Match(line) {
			return true
		} else if line[within] == '-' {
			within++
		}
	}
	return false
}

// quote returns the part of the last of lines round column that is safe to print, and the column within it.
func quote(lines [][]byte, column int, mask *strings.Replacer) (string, int) {
	const tooLongToSearch = 4096
	line := lines[len(lines)-1]
	if len(line) > tooLongToSearch || !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
		return "", 0
	}
	text := mask.Replace(strings.TrimRight(string(line), "\r"))
	if underSecret(lines) {
		text = afterKey.ReplaceAllString(text, "${1}***")
	}
	characters := []rune(secretValue.ReplaceAllString(topology.HideCredentials(text), "${1}***"))
	for i, r := range characters {
		if !unicode.IsPrint(r) {
			characters[i] = ' '
		}
	}
	column = min(column, len(characters)+1)
	start := 0
	if len(characters) > quoteWidth {
		start = max(0, column-quoteWidth/2)
	}
	return string(characters[start:min(len(characters), start+quoteWidth)]), column - start
}

// hide notes the value of a secret field. Of a URI, only the password is secret.
func (m *Manifest) hide(value string) {
	if _, rest, isURI := strings.Cut(value, "://"); isURI {
		_, value, _ = strings.Cut(rest[:max(0, strings.LastIndex(rest, "@"))], ":")
	}
	if len(value) >= minSecretBytes {
		m.secrets = append(m.secrets, value)
	}
}

// Secrets lists the passwords and hashes that the files hold or bring in, longest first, for a caller to mask.
func (m *Manifest) Secrets() []string {
	return slices.Compact(slices.SortedFunc(slices.Values(m.secrets), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
	}))
}
