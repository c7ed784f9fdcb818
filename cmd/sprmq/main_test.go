package main

import (
	"errors"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sphere-rabbitmq/sprmq/internal/testbroker"
)

// withBroker ends the shared broker before testscript ends the process.
type withBroker struct{ *testing.M }

func (m withBroker) Run() int {
	testbroker.ClearEnvironment()
	defer testbroker.CloseShared()
	return m.M.Run()
}

func TestMain(m *testing.M) { testscript.Main(withBroker{m}, map[string]func(){"sprmq": main}) }

// TestScripts runs the command as users do. Each script has the broker's
// variables, a vhost name of its own in $VHOST, and two more commands:
//
//	exits CODE ARGUMENT...   runs sprmq, and checks its exit code
//	api METHOD PATH [BODY]   makes a management call by hand
func TestScripts(t *testing.T) {
	t.Parallel()
	b := testbroker.Shared(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, b.Environment()...)
			env.Setenv("VHOST", b.VHostName(t))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				err := ts.Exec("sprmq", args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					code, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
				if strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), testbroker.Password) {
					ts.Fatalf("the output holds the password")
				}
			},
			"api": func(ts *testscript.TestScript, _ bool, args []string) {
				answer, err := b.Call(args[0], args[1], strings.Join(args[2:], " "))
				if ts.Check(err); args[0] == http.MethodGet {
					_, err = ts.Stdout().Write(answer)
					ts.Check(err)
				}
			},
		},
	})
}
