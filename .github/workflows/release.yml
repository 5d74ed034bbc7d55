name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install cibuildwheel==4.3.5
      - run: cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl

  draft:
    if: github.ref_type == 'tag'
    needs: wheels
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Make the source archive and the formula
        run: |
          name="pippin-${GITHUB_REF_NAME#v}"
          repository="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          git archive --prefix "$name/" -o "dist/$name.tar.gz" HEAD
          sed -e 1d -e "s|@REPOSITORY@|$repository|" \
            -e "s|@ARCHIVE@|$repository/releases/download/$GITHUB_REF_NAME/$name.tar.gz|" \
            -e "s|@SHA256@|$(sha256sum "dist/$name.tar.gz" | cut -d ' ' -f 1)|" \
            packaging/pippin.rb > dist/pippin.rb
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
