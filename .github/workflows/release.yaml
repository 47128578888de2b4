# UNTRIED: this workflow has never run, and Bailiff has been built only for Linux on x86-64.
#
# For a tag vVERSION, it publishes the archives, the image and the chart that `cargo xtask dist` makes.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  archive:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask dist --only-archive
      - name: Check that it runs, and has the tag's version
        run: test "$(target/release/bailiff --version)" = "bailiff ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v4
        with:
          path: ${{ runner.temp }}/archives
          merge-multiple: true
      - name: Name the release
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
          } >>"$GITHUB_ENV"
      - run: >-
          cargo xtask dist --archives "$RUNNER_TEMP/archives"
          --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --image "$REGISTRY/bailiff"
      - name: Publish
        working-directory: target/dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy --all "oci-archive:bailiff-$VERSION.oci.tar" "docker://$REGISTRY/bailiff:$VERSION"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "bailiff-$VERSION.tgz" "oci://$REGISTRY/charts"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
