name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: .ci/run

  build:
    needs: test
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'Linux'
        run: sudo apt-get install -y rpm && scripts/packages && cp target/packages/* .
      - if: runner.os == 'macOS'
        run: cargo build --locked --profile portable --target "$TARGET"
      - name: Pack, and check that the demo runs
        run: |
          name="queuewatch-$GITHUB_REF_NAME-$TARGET"
          mkdir "$name"
          cp "target/$TARGET/portable/queuewatch" LICENSE CHANGELOG.md "$name"
          "$name/queuewatch" status --demo
          "$name/queuewatch" man > "$name/queuewatch.1"
          for shell in bash zsh fish; do "$name/queuewatch" completions "$shell" > "$name/queuewatch.$shell"; done
          tar czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            *.tar.gz
            *.deb
            *.rpm

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum -- *.tar.gz *.deb *.rpm > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md SHA256SUMS ./*.tar.gz ./*.deb ./*.rpm
        env:
          GH_TOKEN: ${{ github.token }}
