# A thin front on the CMake presets. Each target installs what it needs first.
FUZZ_SECONDS ?= 600
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: build demo test test-caffe2 test-install test-sanitized test-threads test-arm64 test-device \
  test-kernels test-swift test-torch check-macos coverage wheel fuzz bench bench-compression bench-converters lint setup clean

build: setup
	cmake --preset release
	cmake --build --preset release

demo: setup
	cmake --preset release
	cmake --build --preset release --target pippin
	build/pippin convert examples/shapes.onnx -o build/Shapes.mlpackage --verify

test: .venv/installed build
	ctest --preset release
	.venv/bin/pytest -q -n $(JOBS)

test-caffe2: .venv/installed build $(if $(CAFFE2_PYTHON),,.venv-caffe2/installed)
	.venv/bin/pytest -q -n $(JOBS) tests/formats/caffe2

test-torch: .venv/installed build $(if $(TORCH_PYTHON),,.venv-torch/installed)
	$(or $(TORCH_PYTHON),.venv-torch/bin/python) -m pytest -q tests/pytorch

# The Swift package: on Core ML on a Mac, and elsewhere on a stand-in that calls Pippin's executor.
test-swift: .venv/installed build
	PYTHONPATH=build/python:tests/support .venv/bin/python tests/swift/run.py

# The installed C++ library, a wheel, and an install from git.
test-install: build wheel
	tools/test_install.sh

# A wheel in build-wheel/dist that needs no library of this system. For Debian and Ubuntu.
wheel: .venv/installed
	.venv/bin/python tools/build_wheel.py

# Every source file compiles for a Mac, with the newest libraries. For Linux.
check-macos: setup .venv-macos/installed
	cmake --preset release
	python3 tools/check_macos.py .venv-macos build-macos build/compile_commands.json
	.venv-macos/bin/actionlint

# The unit tests and a sample of ONNX's node tests on an emulated arm64 processor. For Debian.
test-arm64: .venv/installed build build-arm64/fetched
	cmake --preset arm64
	cmake --build --preset arm64
	ctest --preset arm64
	.venv/bin/pytest -q -n $(JOBS) tests/arm64

build-arm64/fetched: tools/setup.sh
	tools/setup.sh arm64
	tools/fetch_arm64_libraries.sh
	touch $@

# Converted models on each compute unit of this Mac.
test-device: .venv/installed build
	.venv/bin/pytest -q -ra -n $(JOBS) tests/device

build-sanitize/fuzzer: .venv/installed setup
	tools/setup.sh sanitize
	cmake --preset sanitize
	cmake --build --preset sanitize

test-sanitized: build-sanitize/fuzzer
	ctest --preset sanitize

# Python was not built with the sanitizers, so their runtime is loaded ahead of it. For Linux.
test-kernels: build-sanitize/fuzzer
	cmake --build --preset sanitize --target _core
	LD_PRELOAD="$$(clang++ -print-file-name=libclang_rt.asan-$$(uname -m).so) libstdc++.so.6" \
	  ASAN_OPTIONS=detect_leaks=0 .venv/bin/pytest -q -n $(JOBS) \
	  -o pythonpath="build-sanitize/python tests/support" tests/runtime

test-threads: setup
	tools/setup.sh sanitize
	cmake --preset threads
	cmake --build --preset threads
	ctest --preset threads

# The share of each folder's lines that the tests reach.
coverage: .venv/installed setup
	tools/setup.sh coverage
	cmake --preset coverage
	cmake --build --preset coverage
	tools/coverage.sh

fuzz: .venv/installed build build-sanitize/fuzzer
	PYTHONPATH=build/python:tests/support .venv/bin/python tests/fuzz/run.py $(FUZZ_SECONDS)

bench: build $(if $(BENCH_PYTHON),,.venv-bench/installed)
	$(or $(BENCH_PYTHON),.venv-bench/bin/python) bench/phone.py
	$(or $(BENCH_PYTHON),.venv-bench/bin/python) bench/trained.py
	$(or $(BENCH_PYTHON),.venv-bench/bin/python) bench/run.py

bench-compression: build $(if $(BENCH_PYTHON),,.venv-bench/installed)
	$(or $(BENCH_PYTHON),.venv-bench/bin/python) bench/compression.py
	$(or $(BENCH_PYTHON),.venv-bench/bin/python) bench/compression_text.py

# The table of Pippin, coremltools and coreai-torch in docs/pytorch.md.
bench-converters: build $(if $(TORCH_PYTHON),,.venv-torch/converters)
	$(or $(TORCH_PYTHON),.venv-torch/bin/python) bench/converters.py

# clang-tidy cannot read another compiler's precompiled headers, so it has a build of its own.
# The flags keep conda's clang to this system's headers. For Linux.
lint: .venv/installed .venv-lint/installed setup
	tools/setup.sh lint
	cmake --preset lint -DCMAKE_CXX_FLAGS="--no-default-config --sysroot=/ --target=$$(c++ -dumpmachine)"
	cmake --build --preset lint
	tools/lint.sh

setup:
	tools/setup.sh

.venv/installed: requirements.txt | setup
	python=$$(tools/find_python.sh $(PYTHON)) && "$$python" -m venv .venv
	.venv/bin/pip install --quiet -r requirements.txt
	touch $@

.venv-macos/installed:
	micromamba create --quiet -y -p $(CURDIR)/.venv-macos -c conda-forge actionlint cli11 flatbuffers \
	  fmt gmock libhwy libzip nlohmann_json openssl pip python=3.13 re2 tbb-devel utfcpp yaml-cpp
	.venv-macos/bin/pip install --quiet nanobind ziglang==0.16.0
	touch $@

# From version 22 on, clang-tidy passes over system headers, and takes half the time.
.venv-lint/installed:
	micromamba create --quiet -y -p $(CURDIR)/.venv-lint -c conda-forge clang=22 clang-tools=22
	touch $@

# The last packages with a working Caffe2.
.venv-caffe2/installed:
	micromamba create --quiet -y -p $(CURDIR)/.venv-caffe2 -c conda-forge \
	  python=3.9 'pytorch=1.10.2=cpu*' 'numpy<1.24' 'protobuf<3.20' future six
	touch $@

# It imports the module that was built for .venv, and so has the same version of Python.
.venv-torch/installed: | .venv/installed
	micromamba create --quiet -y -p $(CURDIR)/.venv-torch -c conda-forge pip 'pytorch-cpu>=2.13' torchvision \
	  python=$$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_python_version())')
	.venv-torch/bin/pip install --quiet expecttest onnxscript pytest timm 'transformers>=5.23'
	touch $@

.venv-torch/converters: .venv-torch/installed
	.venv-torch/bin/pip install --quiet coreai-torch==0.4.3 coremltools==9.0
	touch $@

.venv-bench/installed: bench/requirements.txt
	micromamba create --quiet -y -p $(CURDIR)/.venv-bench -c conda-forge \
	  python=3.11 pytorch-cpu torchvision 'numpy<2.4' 'llama.cpp=*=cpu*' pip
	.venv-bench/bin/pip install --quiet -r bench/requirements.txt
	.venv-bench/bin/pip install --quiet --no-deps optimum==1.23.3 coloredlogs humanfriendly
	touch $@

clean:
	rm -rf build build-*
