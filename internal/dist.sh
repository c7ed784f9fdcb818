#!/bin/bash
# dist.sh [FOLDER] builds the release archives and their checksums, into dist/ by default.
# VERSION names the release; TARGETS, such as "linux/amd64", picks the platforms.
set -euo pipefail
cd "$(dirname "$0")/.."
version=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo dev)}
mkdir -p "${1:-dist}"
out=$(cd "${1:-dist}" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

archives=()
for target in ${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}; do
	name=sprmq_${version}_${target/\//_}
	mkdir "$work/$name"
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$work/$name/" ./cmd/sprmq
	cp LICENSE "$work/$name/"
	if [ "${target%/*}" = windows ]; then
		archives+=("$name.zip")
		rm -f "$out/$name.zip" # zip would add to it
		(cd "$work" && zip -qr "$out/$name.zip" "$name")
	else
		archives+=("$name.tar.gz")
		tar -C "$work" -czf "$out/$name.tar.gz" "$name"
	fi
done
cd "$out"
shasum -a 256 "${archives[@]}" | tee checksums.txt
