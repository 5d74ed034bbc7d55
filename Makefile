# A thin front on the CMake presets. Each target installs what it needs first.
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: build demo test test-caffe2 lint setup clean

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

test-caffe2: build .venv/installed $(if $(CAFFE2_PYTHON),,.venv-caffe2/installed)
	.venv/bin/pytest -q -n $(JOBS) tests/caffe2

lint: build .venv/installed
	tools/setup.sh lint
	tools/lint.sh

setup:
	tools/setup.sh

.venv/installed: requirements.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -r requirements.txt
	touch $@

# The last packages with a working Caffe2.
.venv-caffe2/installed:
	micromamba create --quiet -y -p $(CURDIR)/.venv-caffe2 -c conda-forge \
	  python=3.9 'pytorch=1.10.2=cpu*' 'numpy<1.24' 'protobuf<3.20' future six
	touch $@

clean:
	rm -rf build build-*
