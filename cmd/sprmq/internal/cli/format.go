package cli

import (
	"github.com/sphere-rabbitmq/sprmq/actions"
	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/report"
)

// forms are the ways to write one result. Only the chosen one is called. YAML comes from the JSON.
type forms struct {
	text, markdown func() string
	json           func() (string, error)
}

// show prints a result in the form that OUTPUT asks for.
func (s *session) show(result forms) error {
	text, err := result.as(s.Output)
	if err != nil {
		return err
	}
	return s.print(text)
}

func (f forms) as(output string) (string, error) {
	switch output {
	case "json":
		return f.json()
	case "yaml":
		return f.yaml()
	case "markdown":
		return f.markdown(), nil
	}
	return f.text(), nil
}

func (f forms) yaml() (string, error) {
	document, err := f.json()
	if err != nil {
		return "", err
	}
	// Whatever a runner could obey is within double quotes, where JSON's escapes keep its value.
	document, err = report.YAML(document)
	return actions.DefuseJSON(document), err
}
