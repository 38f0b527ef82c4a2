name: Release
on:
  push: { tags: ["v*"] }
permissions: { contents: read }
defaults: { run: { shell: bash } }

jobs:
  build:
    strategy:
      matrix:
        include:
          # An older system, so that the binary asks for an older glibc. .github/action/binary.py names that version.
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: ubuntu-22.04-arm, name: linux-aarch64 }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: windows-latest, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - run: python packaging/build
      - run: python packaging/check
      - name: The packages have the tag's version
        run: test -f "dist/skillbridge-$GITHUB_REF_NAME-$PLATFORM.tar.gz"
        env:
          PLATFORM: ${{ matrix.name }}
      - name: Keep one copy of the npm package that all platforms share
        if: matrix.name != 'linux-x86_64'
        run: rm "dist/skillbridge-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  # Nothing is sent to PyPI or npm. A maintainer does that from the draft's files.
  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions: { contents: write }
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true, path: dist }
      - working-directory: dist
        run: |
          ../.github/action/binary.py digest > SOURCE_DIGEST
          files=(*)
          sha256sum -- "${files[@]}" > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes -- "${files[@]}" SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
