name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - run: bash .ci/run

  # Only a runner's own platform can be compiled ahead of time.
  build:
    needs: check
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux_amd64, runner: ubuntu-24.04 }
          - { platform: linux_arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin_amd64, runner: macos-15-intel }
          - { platform: darwin_arm64, runner: macos-15 }
          - { platform: windows_amd64, runner: windows-2025 }
          - { platform: windows_arm64, runner: windows-11-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - run: npm run release -- --platform "$PLATFORM"
      - name: Test the archive
        run: ARCHIVE=$(echo release/terraform-credentials-vault_*.zip) npm run test:archive
      - uses: actions/upload-artifact@v6
        if: github.ref_type == 'tag'
        with:
          name: zips-${{ matrix.platform }}
          path: release/*.zip
          if-no-files-found: error

  # musl has no runner. Building it last also writes the sums over every platform's zips.
  assemble:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - uses: actions/download-artifact@v7
        with:
          pattern: zips-*
          path: release
          merge-multiple: true
      - run: npm run release -- --platform linux_amd64_musl --platform linux_arm64_musl
      - name: Pack the musl folder, since a GitHub release has no folders
        run: tar -C release -cf release/musl-providers.tar --remove-files musl
      - run: npm pack --pack-destination release
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: release
          if-no-files-found: error

  # The one job that may write runs none of the repository's code.
  publish:
    needs: assemble
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
          path: release
      - run: gh release create "$GITHUB_REF_NAME" release/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
