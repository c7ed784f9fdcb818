package runtime

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"unicode"

	"github.com/kelseyhightower/envconfig"
)

// EnvPrefix starts the name of every variable that sprmq reads.
const EnvPrefix = "SPHERE_RABBITMQ_"

// ErrInvalidConfig marks a setting that cannot work. Its message names the
// setting and never holds a secret.
var ErrInvalidConfig = errors.New("invalid setting")

// Config says how to reach the broker. A field left at its zero value comes
// from the environment: CONNECTION_STRING first, then the single variables,
// then guest on localhost.
type Config struct {
	// ConnectionString is an amqp:// or amqps:// URI. The fields below override its parts.
	ConnectionString string
	// Hosts are tried in turn. Each may carry its own port.
	Hosts []string
	// Port defaults to 5672, or 5671 with TLS.
	Port int
	// VHost defaults to "/".
	VHost    string
	Username string
	Password string
	// ConnectionStringFile, UsernameFile and PasswordFile are read again at each reconnect.
	ConnectionStringFile string
	UsernameFile         string
	PasswordFile         string
	// ManagementURL defaults to the first host, and lends its own host when Hosts is empty.
	ManagementURL string
	// ConnectionName shows in the management UI. It defaults to the program and host names.
	ConnectionName string

	// TLS defaults to on when the host comes from an amqps:// or https:// address.
	TLS *bool
	// TLSCAFile replaces the system's roots. The TLS settings hold for both ports.
	TLSCAFile     string
	TLSCertFile   string
	TLSKeyFile    string
	TLSServerName string

	// IgnoreEnvironment keeps the variables out, as a second broker needs.
	IgnoreEnvironment bool
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Hooks are for metrics and tracing.
	Hooks Hooks
}

// String leaves the secrets out, so a Config is safe to print.
func (c Config) String() string {
	return fmt.Sprintf("user %q, hosts %q, vhost %q", c.Username, c.Hosts, c.VHost)
}

// LogValue does the same for slog's JSON handler.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

// variables are all text with full names: envconfig echoes a value that it
// cannot parse, and falls back on a bare name such as the shell's USERNAME.
type variables struct {
	ConnectionString     string `envconfig:"SPHERE_RABBITMQ_CONNECTION_STRING"`
	ConnectionStringFile string `envconfig:"SPHERE_RABBITMQ_CONNECTION_STRING_FILE"`
	Host                 string `envconfig:"SPHERE_RABBITMQ_AMQP_HOST"`
	Port                 string `envconfig:"SPHERE_RABBITMQ_AMQP_PORT"`
	VHost                string `envconfig:"SPHERE_RABBITMQ_AMQP_VHOST"`
	Username             string `envconfig:"SPHERE_RABBITMQ_USERNAME"`
	UsernameFile         string `envconfig:"SPHERE_RABBITMQ_USERNAME_FILE"`
	Password             string `envconfig:"SPHERE_RABBITMQ_PASSWORD"`
	PasswordFile         string `envconfig:"SPHERE_RABBITMQ_PASSWORD_FILE"`
	ManagementURL        string `envconfig:"SPHERE_RABBITMQ_MANAGEMENT_URL"`
	ConnectionName       string `envconfig:"SPHERE_RABBITMQ_CONNECTION_NAME"`
	TLS                  string `envconfig:"SPHERE_RABBITMQ_AMQP_TLS"`
	TLSCAFile            string `envconfig:"SPHERE_RABBITMQ_TLS_CA_FILE"`
	TLSCertFile          string `envconfig:"SPHERE_RABBITMQ_TLS_CERT_FILE"`
	TLSKeyFile           string `envconfig:"SPHERE_RABBITMQ_TLS_KEY_FILE"`
	TLSServerName        string `envconfig:"SPHERE_RABBITMQ_TLS_SERVER_NAME"`
}

func configFromEnvironment() (Config, error) {
	var env variables
	if err := envconfig.Process("", &env); err != nil {
		return Config{}, fmt.Errorf("%w: %w", ErrInvalidConfig, err)
	}
	config := Config{
		ConnectionString: env.ConnectionString, ConnectionStringFile: env.ConnectionStringFile,
		Hosts: strings.FieldsFunc(env.Host, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }),
		VHost: env.VHost, ManagementURL: env.ManagementURL, ConnectionName: env.ConnectionName,
		Username: env.Username, UsernameFile: env.UsernameFile,
		Password: env.Password, PasswordFile: env.PasswordFile,
		TLSCAFile: env.TLSCAFile, TLSCertFile: env.TLSCertFile, TLSKeyFile: env.TLSKeyFile, TLSServerName: env.TLSServerName,
	}
	var err error
	if strings.HasPrefix(env.Port, "tcp://") {
		return Config{}, invalidSetting("AMQP_PORT", "Kubernetes set it for a Service named sphere-rabbitmq-amqp; set it to the port yourself, or set enableServiceLinks: false")
	}
	if strings.TrimSpace(env.Port) != "" {
		if config.Port, err = parsePort("AMQP_PORT", strings.TrimSpace(env.Port)); err != nil {
			return Config{}, err
		}
	}
	if env.TLS != "" {
		on, err := strconv.ParseBool(strings.TrimSpace(env.TLS))
		if err != nil {
			return Config{}, invalidSetting("AMQP_TLS", "%q is not a switch; use true or false", env.TLS)
		}
		config.TLS = &on
	}
	return config, nil
}

func parsePort(variable, text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, invalidSetting(variable, "the port must be a number from 1 to 65535")
	}
	return int(port), nil
}

func invalidSetting(variable, format string, args ...any) error {
	return fmt.Errorf("%w: %s%s: %s", ErrInvalidConfig, EnvPrefix, variable, fmt.Sprintf(format, args...))
}
