// Command sprmq keeps a RabbitMQ broker in step with topology files. It takes
// its settings from SPHERE_RABBITMQ_* variables; `sprmq help` lists the modes.
package main

import (
	"os"

	"github.com/sphere-rabbitmq/sprmq/cmd/sprmq/internal/cli"
)

// version is set by the linker.
var version string

func main() { os.Exit(cli.Main(version)) }
