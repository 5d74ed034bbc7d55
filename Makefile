# A thin front on the CMake presets. Each target installs what it needs first.
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: build demo test lint setup clean

build: setup
	cmake --preset release
	cmake --build --preset release

demo: setup
	cmake --preset release
	cmake --build --preset release --target pippin
	build/pippin convert examples/shapes.onnx -o build/Shapes.mlpackage --verify

test: build .venv/installed
	ctest --preset release
	.venv/bin/pytest -q -n $(JOBS)

lint: build .venv/installed
	tools/setup.sh lint
	tools/lint.sh

setup:
	tools/setup.sh

.venv/installed: requirements.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -r requirements.txt
	touch $@

clean:
	rm -rf build build-*
