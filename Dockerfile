ARG GO_IMAGE=docker.io/library/golang:1.26
ARG BASE_IMAGE=gcr.io/distroless/static-debian12:latest

# The compiler runs natively and builds for the target, so no platform needs emulation.
# The default is for builders without BuildKit.
FROM --platform=${BUILDPLATFORM:-linux/amd64} ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=${TARGETARCH} go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /sprmq ./cmd/sprmq

# The image to deploy: docker build --target image .
# Without its own platform, podman 4 would give it that of the stage above.
FROM --platform=${TARGETPLATFORM:-linux/amd64} ${BASE_IMAGE} AS image
ARG VERSION=dev
ARG REVISION=unknown
LABEL org.opencontainers.image.title="sprmq" \
      org.opencontainers.image.description="Keeps a RabbitMQ broker in step with topology files" \
      org.opencontainers.image.source="https://github.com/sphere-rabbitmq/sprmq" \
      org.opencontainers.image.licenses="MIT" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=build /sprmq /usr/local/bin/sprmq
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/sprmq"]

# GitHub builds the last stage of the file named Dockerfile, and lets only root write a step's outputs.
FROM image AS action
USER 0:0
