# Each target installs the Debian packages that it lacks, then builds in $(BUILD).

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
# The text whose words `make demo` counts, and arguments for `make bench` and for ctest.
FILE ?=
ARGS ?=

BUILD_PACKAGES = g++ cmake ninja-build ccache pkg-config libgrpc++-dev libprotobuf-dev \
  protobuf-compiler protobuf-compiler-grpc libucx-dev prometheus-cpp-dev libcivetweb-dev \
  libcurl4-openssl-dev zlib1g-dev libssl-dev libsqlite3-dev libcli11-dev libspdlog-dev libfmt-dev \
  libhwloc-dev
TEST_PACKAGES = libgtest-dev libgmock-dev librapidcheck-dev g++-aarch64-linux-gnu iproute2 nftables \
  openssl util-linux openmpi-bin libopenmpi-dev mpich libmpich-dev libglobalarrays-dev \
  libscalapack-openmpi-dev libscalapack-mpich-dev gfortran python3-grpcio python3-protobuf \
  python3-numpy python3-matplotlib spin valgrind
CLUSTER_PACKAGES = slurmctld slurmd slurm-client munge procps containerd runc \
  containernetworking-plugins iptables conntrack buildah debootstrap prometheus systemd git \
  python3-yaml python3-jsonschema python3-pip python3-setuptools python3-wheel $(DEB_PACKAGES)
SANITIZER_PACKAGES = clang libclang-rt-dev llvm
DEB_PACKAGES = dpkg-dev file
LINT_PACKAGES = git clang-format clang-tidy shellcheck flake8 mypy
BENCH_PACKAGES = ucx-utils openmpi-bin libopenmpi-dev mpich libmpich-dev libarmci-mpi-dev

BUF_VERSION = 1.57.0
BUF = $(BUILD)/tools/node_modules/.bin/buf

configure = cmake -S . -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache $(CMAKE_FLAGS)
sanitized = .ci/install $(SANITIZER_PACKAGES) && CC=clang CXX=clang++ $(configure) -B $(BUILD)/$(1) \
  -DFARSIDE_SANITIZE=$(1) -DFARSIDE_WERROR=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS='-g1 -w' \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
ctest = ctest --test-dir $(1) --output-on-failure --no-tests=error
sources = $(shell git ls-files --cached --others --exclude-standard $(1))

.PHONY: demo package test test-address test-threads test-clusters lint bench configure-tests build-tests npm

demo: export DEMO_FILE = $(value FILE)
demo:
	.ci/install $(BUILD_PACKAGES)
	$(configure) -B $(BUILD) -DBUILD_TESTING=OFF
	cmake --build $(BUILD) -j $(JOBS)
	examples/demo.sh $(BUILD) $${DEMO_FILE:+"$$DEMO_FILE"}

package:
	.ci/install $(BUILD_PACKAGES) $(DEB_PACKAGES)
	$(configure) -B $(BUILD) -DBUILD_TESTING=OFF
	cmake --build $(BUILD) -j $(JOBS) --target package

configure-tests:
	.ci/install $(BUILD_PACKAGES) $(TEST_PACKAGES)
	$(configure) -B $(BUILD) -DBUILD_TESTING=ON

build-tests: configure-tests
	cmake --build $(BUILD) -j $(JOBS)

test: build-tests
	$(call ctest,$(BUILD)) -LE clusters -j $(JOBS) --timeout 600 $(ARGS)

# The suites under ASan and UBSan, and the fuzzers. Left out are the tests of a release build's
# size and packaging, and those that limit the address space, which ASan needs all of.
test-address: configure-tests
	$(call sanitized,address)
	cmake --build $(BUILD)/address -j $(JOBS)
	$(call ctest,$(BUILD)/address) -j $(JOBS) --timeout 900 -LE 'clusters|models|project' $(ARGS)

# The data plane's suites under TSan, started by the launcher of the ordinary build.
test-threads: build-tests
	$(call sanitized,thread)
	cmake --build $(BUILD)/thread -j $(JOBS) --target conformance_ranks
	CONFORMANCE_RANKS=$(abspath $(BUILD))/thread/tests/bin/conformance_ranks \
	  $(call ctest,$(BUILD)) -j $(JOBS) --timeout 900 -R '^Conformance' $(ARGS)

# Installs daemons, and needs root for the clusters.
test-clusters: build-tests npm
	.ci/install $(CLUSTER_PACKAGES)
	tests/clusters/install.sh $(BUILD)/tools
	PATH="$(abspath $(BUILD))/tools/kubernetes/bin:$$PATH" \
	  $(call ctest,$(BUILD)) -L clusters -V --timeout 2400 $(ARGS)

bench: configure-tests
	.ci/install $(BENCH_PACKAGES)
	cmake --build $(BUILD) -j $(JOBS) --target farside_cli bench_floors bench_idle bench_whole \
	  bench_gateway exhibit heat farside_python
	BUILD_FOLDER=$(BUILD) PYTHONPATH=tests/support:tests/gateway:$(BUILD)/python \
	  /usr/bin/python3 -B tests/bench/compare.py $(BUILD) $(ARGS)

# clang-tidy spends most of its time in headers, so it reads each target as one unity file.
# Shadowing is left to the compiler, which sees each file alone.
lint: configure-tests $(BUF)
	.ci/install $(LINT_PACKAGES)
	clang-format --dry-run --Werror $(call sources,'*.cpp' '*.hpp' '*.c' '*.h')
	shellcheck $(call sources,'*.sh' '*.bash' '*.sbatch' .ci)
	flake8 --max-line-length 100 $(call sources,'*.py')
	/usr/bin/mypy --strict --cache-dir $(BUILD)/mypy $(call sources,'*.py' ':!tests')
	$(BUF) lint protos
	cmake --build $(BUILD) -j $(JOBS) --target farside_protos_grpc
	$(configure) -B $(BUILD)/lint -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
	run-clang-tidy -quiet -j $(JOBS) -p $(BUILD)/lint -config "$$(cat .clang-tidy)" \
	  -extra-arg=-Wno-shadow -extra-arg=-Wno-unused-command-line-argument \
	  -extra-arg=-isystem$(abspath $(BUILD))/protos '^(?!.*/protos/)'

npm:
	command -v npm >/dev/null || .ci/install npm

$(BUF): | npm
	npm install --prefix $(BUILD)/tools --no-save --no-audit --no-fund @bufbuild/buf@$(BUF_VERSION)
