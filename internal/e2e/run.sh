#!/bin/bash
# Runs the image, the Action and the samples for real, on a container engine of
# its own, and migrates queues under real clients. It needs Linux, root and
# micromamba. With --clients it does only the latter, which needs no engine.
# Other arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/../.."
[ "$(id -u)" = 0 ] || { echo "e2e: it runs apt and podman as root; try: sudo env PATH=\"\$PATH\" make e2e" >&2; exit 1; }

debian() {
	! dpkg -s "$@" >/dev/null 2>&1 || return 0
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qqy "$@" >/dev/null
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sprmq
# install NAME PACKAGE... fills $cache/NAME, in the same way as the test broker does.
install() {
	local prefix=$cache/$1
	shift
	[ ! -e "$prefix.installed" ] || return 0
	rm -rf "$prefix"
	micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >/dev/null
	touch "$prefix.installed"
}
export SPRMQ_RABBITMQ_VERSION=${SPRMQ_RABBITMQ_VERSION:-4.2.5}
install "rabbitmq-$SPRMQ_RABBITMQ_VERSION" "rabbitmq-server=$SPRMQ_RABBITMQ_VERSION"

command -v javac >/dev/null || debian default-jdk-headless
debian librabbitmq-client-java
install clients python=3.12 pika=1.3.1 celery=5.6.3 nodejs=24.16.0
export SPRMQ_E2E_CLIENTS=$cache/clients
[ -d "$SPRMQ_E2E_CLIENTS/lib/node_modules/amqplib" ] ||
	PATH=$SPRMQ_E2E_CLIENTS/bin:$PATH npm install --silent --ignore-scripts --global --prefix "$SPRMQ_E2E_CLIENTS" amqplib@2.4.6

go_test=(go test -tags e2e -count 1 -parallel 3 -timeout 12m -v)
if [ "${1:-}" = --clients ]; then
	exec "${go_test[@]}" ./internal/e2e/clients/ "${@:2}"
fi

debian podman buildah runc busybox-static iptables
install e2e act=0.2.87 actionlint=1.7.12 docker-compose=5.5.1 etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3 kustomize=5.8.1 prometheus=2.34.0
export PATH=$cache/e2e/bin:$PATH

work=$(mktemp -d /tmp/sprmq-e2e-XXXXXX) # a socket's path must be short
export CONTAINERS_CONF=$work/containers.conf CONTAINERS_STORAGE_CONF=$work/storage.conf
export DOCKER_HOST=unix://$work/podman.sock DOCKER_CONFIG=$work/docker
unset SPRMQ_BROKER SPRMQ_TEST_BROKER SPRMQ_RABBITMQ_IMAGE CONTAINER_HOST
mkdir "$DOCKER_CONFIG" && echo '{}' >"$DOCKER_CONFIG/config.json"
cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[network]
network_config_dir = "$work/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "$work/tmp"
exit_command_delay = 1
END
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$work/storage"
runroot = "$work/run"
END

engine=
clean() {
	set +e
	podman rm --all --force --time 0 >/dev/null
	podman network prune --force >/dev/null
	[ -z "$engine" ] || { kill "$engine"; wait "$engine"; }
	findmnt --raw --noheadings --output TARGET | grep "^$work/" | sort -r | xargs -r umount
	rm -rf "$work"
}
trap clean EXIT
trap 'exit 1' INT TERM HUP

bash internal/e2e/standins.sh "$work/standins" "$cache/rabbitmq-$SPRMQ_RABBITMQ_VERSION"
podman system service --time 0 "$DOCKER_HOST" 2>"$work/engine.log" &
engine=$!
until [ -S "$work/podman.sock" ]; do
	kill -0 "$engine" || { cat "$work/engine.log" >&2; exit 1; }
	sleep 0.1
done

go mod download
SPRMQ_E2E=$work "${go_test[@]}" ./internal/e2e/... "$@"
