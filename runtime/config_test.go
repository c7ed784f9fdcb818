package runtime

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// setEnvironment replaces the caller's settings with NAME=value pairs.
func setEnvironment(t *testing.T, pairs ...string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, EnvPrefix) {
			t.Setenv(name, "")
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(EnvPrefix+name, value)
	}
}

func TestResolve(t *testing.T) {
	t.Setenv("USERNAME", "the-shell-user")
	file := Config{ManagementURL: "http://file:15672/api/", Username: "f", Password: "fp"}
	for name, tc := range map[string]struct {
		code, file Config
		env        []string
		want       string
	}{
		"defaults":                {want: "guest:guest [localhost:5672] / tls=false http://localhost:15672"},
		"the file":                {file: file, want: "f:fp [file:5672] / tls=false http://file:15672"},
		"variables beat the file": {file: file, env: []string{"AMQP_HOST=a, b:1,\t::1\r", "AMQP_PORT= 2 ", "USERNAME=u", "PASSWORD=p", "AMQP_VHOST=v"}, want: "u:p [a:2 b:1 [::1]:2] v tls=false http://a:15672"},
		"the URI beats variables": {env: []string{"CONNECTION_STRING=amqps://u:p%40@h/%2Fv", "AMQP_HOST=x", "USERNAME=x"}, want: "u:p@ [h:5671] /v tls=true https://h:15671"},
		"variables fill its gaps": {env: []string{"CONNECTION_STRING=amqp://h:1", "USERNAME=u", "PASSWORD=p"}, want: "u:p [h:1] / tls=false http://h:15672"},
		"code beats the URI":      {code: Config{VHost: "c", Hosts: []string{"c"}}, env: []string{"CONNECTION_STRING=amqp://u:p@h/v"}, want: "u:p [c:5672] c tls=false http://c:15672"},
		"TLS follows the URL":     {env: []string{"MANAGEMENT_URL=https://h/rabbit/api/"}, want: "guest:guest [h:5671] / tls=true https://h/rabbit"},
		"unless switched off":     {env: []string{"MANAGEMENT_URL=https://h", "AMQP_TLS=false"}, want: "guest:guest [h:5672] / tls=false https://h"},
		"a second broker":         {code: Config{IgnoreEnvironment: true}, env: []string{"PASSWORD=p"}, want: "guest:guest [localhost:5672] / tls=false http://localhost:15672"},
	} {
		t.Run(name, func(t *testing.T) {
			setEnvironment(t, tc.env...)
			e, err := tc.code.Resolve(tc.file)
			if got := fmt.Sprintf("%s:%s %v %s tls=%v %s", e.Username, e.Password, e.Addresses, e.VHost, e.UseTLS, e.ManagementURL); err != nil || got != tc.want {
				t.Fatalf("got %s, %v\nwant %s", got, err, tc.want)
			}
		})
	}
}

func TestBadSettingsAreNamedWithoutTheirSecret(t *testing.T) {
	for _, pair := range []string{
		"CONNECTION_STRING=amqp://u:s3cret/x@h", "CONNECTION_STRING=amqp://u:12#s3cret@h", "CONNECTION_STRING=amqp://u:s3cret%@h",
		"CONNECTION_STRING=http://u:s3cret@h", "CONNECTION_STRING=amqp://u:s3cret@a,b", "CONNECTION_STRING=amqp://u:s3cret@h?heartbeat=soon",
		"AMQP_HOST=amqp://u:s3cret@h", "AMQP_HOST=h:s3cret", "AMQP_PORT=70000", "AMQP_PORT=tcp://cluster-ip:5672", "AMQP_TLS=maybe",
		"MANAGEMENT_URL=u:s3cret@h", "PASSWORD_FILE=s3cret", "TLS_CA_FILE=config.go", "TLS_CERT_FILE=config.go",
	} {
		setEnvironment(t, pair)
		name, _, _ := strings.Cut(pair, "=")
		_, err := Connect(t.Context())
		if !errors.Is(err, ErrInvalidConfig) || !strings.Contains(err.Error(), EnvPrefix+name+":") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v", pair, err)
		}
	}
}

func TestSecretFileAsPeopleSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	for content, want := range map[string]string{
		"pä ss": "", "pä ss\n": "", "pä ss\r\n \r\n": "", "\ufeffpä ss\n": "",
		"\n": "on one line", "user\npass": "on one line", "\xff\xfep\x00": "save it as UTF-8", strings.Repeat("x", 5<<20): "larger than",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		e, err := Config{PasswordFile: path, IgnoreEnvironment: true}.Resolve(Config{})
		if want == "" && e.Password != "pä ss" || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q: got %q, %v", content, e.Password, err)
		}
	}
}

func TestSettingsAreSafeToLog(t *testing.T) {
	config := Config{ConnectionString: "amqp://u:s3cret@h", Password: "s3cret", IgnoreEnvironment: true}
	endpoint, err := config.Resolve(Config{})
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info(fmt.Sprintf("%v %+v", config, endpoint), "config", config, "endpoint", endpoint)
	if err != nil || strings.Contains(out.String(), "s3cret") {
		t.Fatal(out.String(), err)
	}
}

func TestServicesCompileLittleElse(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-test", "-f", "{{with .Module}}{{.Path}}{{end}}", ".", "./wire").Output()
	got := strings.Join(slices.Compact(slices.Sorted(strings.FieldsSeq(string(out)))), " ")
	if want := "github.com/kelseyhightower/envconfig github.com/rabbitmq/amqp091-go github.com/sphere-rabbitmq/sprmq golang.org/x/sync"; err != nil || got != want {
		t.Fatalf("got %s, %v\nwant %s", got, err, want)
	}
}
