package settings

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

//go:generate go test -run TestTheReferencePageIsCurrent -update

var update = flag.Bool("update", false, "rewrite the tables of docs/settings.md")

func TestTheReferencePageIsCurrent(t *testing.T) {
	const path, marker = "../../../../docs/settings.md", "<!-- generated from the settings table: go generate ./... -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var connection, run strings.Builder
	for _, setting := range new(Settings).Table() {
		flag, help := "`--"+setting.Flag()+"`", strings.ReplaceAll(setting.Help, "*", `\*`)
		if choices := strings.Split(setting.Value.Type(), "|"); len(choices) > 1 {
			help += " One of `" + strings.Join(choices, "`, `") + "`."
		}
		if setting.Restricts {
			help += " A [restriction](#restrictions)."
		}
		modes := strings.Join(setting.Modes, " ")
		if setting.Modes == nil {
			modes = "all"
		} else if slices.Equal(setting.Modes, []string{}) {
			flag = ""
		}
		if setting.Connection {
			fmt.Fprintf(&connection, "| `%s` | %s | %s |\n", setting.Name, flag, help)
		} else {
			fmt.Fprintf(&run, "| `%s` | %s | %s | %s |\n", setting.Name, flag, help, modes)
		}
	}
	prose, _, _ := strings.Cut(string(page), marker)
	want := prose + marker + "\n## The broker\n\n| Variable | Flag | Meaning |\n|---|---|---|\n" + connection.String() +
		"\n## The run\n\n| Variable | Flag | Meaning | Modes |\n|---|---|---|---|\n" + run.String()
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(page) != want {
		t.Fatal("docs/settings.md is stale: run go generate ./...")
	}
	if err != nil {
		t.Fatal(err)
	}
}
