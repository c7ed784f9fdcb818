#!/bin/bash
# standins.sh WORK RABBITMQ makes local images under the names of the three
# public ones, so that the Dockerfile, the Action and the samples run unedited
# where nothing can be pulled. RABBITMQ is a conda prefix that holds the server.
set -euo pipefail
work=$1 rabbitmq=$2
default() { sed -n "s/^ARG $1=//p" Dockerfile; }

# As distroless/static: certificates and users, and no shell.
mkdir -p "$work"/base/{etc/ssl/certs,tmp}
chmod 1777 "$work/base/tmp"
cp /etc/ssl/certs/ca-certificates.crt "$work/base/etc/ssl/certs/"
printf '%s\n' root:x:0:0::/root:/sbin/nologin nonroot:x:65532:65532::/home/nonroot:/sbin/nologin >"$work/base/etc/passwd"
tar -C "$work/base" -c . | podman import --quiet - "$(default BASE_IMAGE)" >/dev/null

# A shell. The build mounts this machine's Go toolchain and its caches.
mkdir -p "$work"/shell/{bin,usr/bin,tmp}
chmod 1777 "$work/shell/tmp"
cp /bin/busybox "$work/shell/bin/"
chroot "$work/shell" /bin/busybox --install /bin
ln -s /bin/env "$work/shell/usr/bin/env"
tar -C "$work/shell" -c . | podman import --quiet \
	--change 'ENV PATH=/usr/local/go/bin:/bin' --change 'ENV GOCACHE=/go/cache' --change 'ENV GOMODCACHE=/go/modules' \
	--change 'ENV GOPROXY=off' - "$(default GO_IMAGE)" >/dev/null

# The real server with this machine's C library. As in the public image, it runs as the user rabbitmq.
root=$work/shell
ldd "$rabbitmq"/lib/erlang/erts-*/bin/beam.smp | grep -o '/[^ ]*' | grep -v "^$rabbitmq" | xargs cp --parents --dereference --target-directory "$root"
cp --parents --dereference --target-directory "$root" /lib/"$(uname -m)"-linux-gnu/lib{dl.so.2,pthread.so.0,rt.so.1,util.so.1}
mkdir -p "$root"/{etc/rabbitmq,var/lib/rabbitmq}
chown 999:999 "$root/var/lib/rabbitmq"
printf '%s\n' root:x:0:0::/root:/bin/sh rabbitmq:x:999:999::/var/lib/rabbitmq:/bin/sh >"$root/etc/passwd"
echo '[rabbitmq_management].' >"$root/etc/rabbitmq/enabled_plugins"
settings=()
for variable in "PATH=/opt/rabbitmq/lib/rabbitmq/sbin:/opt/rabbitmq/lib/erlang/bin:/bin" HOME=/var/lib/rabbitmq ERL_ROOTDIR=/opt/rabbitmq/lib/erlang \
	ELIXIR_ERL_OPTIONS=+fnu RABBITMQ_MNESIA_BASE=/var/lib/rabbitmq/mnesia RABBITMQ_LOG_BASE=/var/lib/rabbitmq/log RABBITMQ_ENABLED_PLUGINS_FILE=/etc/rabbitmq/enabled_plugins; do
	settings+=(--change "ENV $variable")
done
mkdir -p "$root/opt/rabbitmq"
tar -c -C "$root" . -C "$rabbitmq" --exclude 'perl5' --exclude '*.a' --exclude src --exclude doc --transform 'flags=rh;s,^lib,opt/rabbitmq/lib,' lib |
	podman import --quiet "${settings[@]}" --change 'USER rabbitmq' --change 'CMD ["rabbitmq-server"]' - \
		"docker.io/library/rabbitmq:$SPRMQ_RABBITMQ_VERSION-management" >/dev/null
