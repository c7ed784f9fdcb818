#!/bin/sh
# The tour that `make demo` gives. It expects sprmq on PATH and the
# SPHERE_RABBITMQ_* variables of a broker that may be thrown away.
set -eu

say() { printf '\n\033[1m== %s\033[0m\n' "$*"; }
show() { printf '$ %s\n' "$*"; "$@"; }

export SPHERE_RABBITMQ_TOPOLOGY_FILE=samples/shop.yaml
for part in samples/demo/[0-9]*.sh; do
	. "./$part"
done
