package actions

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// SetOutputs hands values to later steps.
func SetOutputs(outputs map[string]string) error {
	var text strings.Builder
	end := rand.Text() // no value can guess it, so none can end early and set another
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		fmt.Fprintf(&text, "%s<<%s\n%s\n%s\n", name, end, outputs[name], end)
	}
	return appendTo("GITHUB_OUTPUT", text.String())
}

// Summarize adds Markdown to the run's page.
func Summarize(markdown string) error { return appendTo("GITHUB_STEP_SUMMARY", markdown) }

func appendTo(variable, text string) error {
	file, err := os.OpenFile(os.Getenv(variable), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("write the runner's %s: %w", variable, err)
	}
	return nil
}

// Getenv is os.Getenv without the runner's own tokens, for a file that may come from a stranger.
func Getenv(name string) string {
	if strings.HasPrefix(name, "ACTIONS_") || name == "GITHUB_TOKEN" || name == "GH_TOKEN" {
		return ""
	}
	return os.Getenv(name)
}
