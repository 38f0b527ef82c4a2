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
          # An older system, so that the binary asks for an older glibc.
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: ubuntu-22.04-arm, name: linux-aarch64 }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: windows-latest, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    env:
      NAME: skillbridge-${{ github.ref_name }}-${{ matrix.name }}
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - run: cargo install --locked --path . --root "$NAME" --no-track
      - name: The binary works, and has the tag's version
        run: |
          test "$("$NAME/bin/skillbridge" --version)" = "skillbridge ${GITHUB_REF_NAME#v}"
          "$NAME/bin/skillbridge" lint examples/skills/expense-report
      - run: |
          cp -R README.md SECURITY.md LICENSE-* docs "$NAME"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: "*.tar.gz"

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions: { contents: write }
    steps:
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - run: |
          sha256sum -- *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
