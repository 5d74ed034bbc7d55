"""The docs' Swift is code that `make test-swift` compiles and runs."""

import re

from cli import ROOT


def unindented(text):
    return "\n".join(line.strip() for line in text.splitlines())


def test_the_docs_swift_is_in_the_tests():
    tested = unindented((ROOT / "tests/swift/PippinTests/GuideTests.swift").read_text())
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    blocks = [
        (page.name, block)
        for page in pages
        for block in re.findall(r"```swift\n(.*?)```", page.read_text(), re.DOTALL)
        if "VNCoreMLRequest" not in block  # Linux has no Vision.
    ]
    assert blocks
    assert [entry for entry in blocks if unindented(entry[1]) not in tested] == []
