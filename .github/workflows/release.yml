# A tag such as v1.2.3 publishes the archives as a release, and the image to this repository's registry.
name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
permissions:
  contents: write
  packages: write
jobs:
  release:
    runs-on: ubuntu-latest
    env:
      VERSION: ${{ github.ref_name }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version: "1.26", check-latest: true, cache: false}
      - uses: mamba-org/setup-micromamba@v2
      - run: SPRMQ_BROKER=local make test
      - run: make dist
      - name: Push the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx create --use
          docker buildx build --target image --platform linux/amd64,linux/arm64 --push \
            --build-arg VERSION --build-arg "REVISION=$GITHUB_SHA" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --tag "ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION" .
      - name: Publish the archives
        run: gh release create "$VERSION" dist/* --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }}
