# Each target installs the Debian packages that it lacks, then builds in $(BUILD).

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
# The text whose words `make demo` counts, and arguments for `make bench` and for ctest.
FILE ?=
ARGS ?=
# A pattern for tests that the sanitizers' targets leave out.
SKIP ?= ^none
# Of the tests that look for no leaks, `make test-address` runs one in this many.
STRIDE ?= 1
CTEST ?= ctest
# The interpreter that `make wheel` builds for.
PYTHON ?= /usr/bin/python3

BUILD_PACKAGES = g++ cmake ninja-build ccache pkg-config libgrpc++-dev libprotobuf-dev \
  protobuf-compiler protobuf-compiler-grpc libucx-dev prometheus-cpp-dev libcivetweb-dev \
  libcurl4-openssl-dev zlib1g-dev libssl-dev libsqlite3-dev libcli11-dev libspdlog-dev libfmt-dev \
  libhwloc-dev libmicrohttpd-dev libgcrypt20-dev libdw-dev
TEST_PACKAGES = libgtest-dev libgmock-dev librapidcheck-dev g++-aarch64-linux-gnu iproute2 nftables \
  openssl util-linux openmpi-bin libopenmpi-dev mpich libmpich-dev libglobalarrays-dev \
  libscalapack-openmpi-dev libscalapack-mpich-dev gfortran python3-grpcio python3-protobuf \
  python3-numpy python3-matplotlib python3-cryptography spin valgrind libarmci-mpi-dev \
  python3-mpi4py gdb $(PYTHON_PACKAGES)
PYTHON_PACKAGES = python3-dev pybind11-dev python3-pip python3-setuptools python3-venv python3-wheel
CLUSTER_PACKAGES = slurmctld slurmd slurm-client munge procps containerd runc \
  containernetworking-plugins iptables conntrack buildah debootstrap prometheus systemd git man-db \
  python3-yaml python3-jsonschema qemu-system-x86 \
  busybox-static kmod cpio ibverbs-providers $(DEB_PACKAGES)
SANITIZER_PACKAGES = clang libclang-rt-dev llvm
DEB_PACKAGES = dpkg-dev file
LINT_PACKAGES = git clang-format clang-tidy-22 shellcheck flake8 mypy
BENCH_PACKAGES = ucx-utils openmpi-bin libopenmpi-dev mpich libmpich-dev libarmci-mpi-dev
NWCHEM_PACKAGES = dpkg-dev csh perl libblas-dev liblapack-dev

BUF_VERSION = 1.57.0
BUF = $(BUILD)/tools/node_modules/.bin/buf

configure = cmake -S . -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache $(CMAKE_FLAGS)
sanitized = .ci/install $(SANITIZER_PACKAGES) && CC=clang CXX=clang++ $(configure) -B $(BUILD)/$(1) \
  -DFARSIDE_SANITIZE=$(1) -DFARSIDE_WERROR=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS='-g1 -w'
ctest = $(CTEST) --test-dir $(1) --output-on-failure --no-tests=error
comma = ,
sources = $(shell git ls-files --cached --others --exclude-standard $(1))

.PHONY: demo package wheel test test-address test-threads test-clusters test-rdma test-long lint bench nwchem \
  configure-tests build-tests build-address build-threads install-all npm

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

wheel:
	.ci/install $(BUILD_PACKAGES) $(PYTHON_PACKAGES)
	rm -rf $(BUILD)/wheels
	CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_FLAGS='$(CMAKE_FLAGS)' \
	  $(PYTHON) -m pip wheel --no-deps --no-build-isolation -w $(BUILD)/wheels .

configure-tests:
	.ci/install $(BUILD_PACKAGES) $(TEST_PACKAGES)
	$(configure) -B $(BUILD) -DBUILD_TESTING=ON

build-tests: configure-tests
	cmake --build $(BUILD) -j $(JOBS)

test: build-tests
	$(call ctest,$(BUILD)) -LE clusters -j $(JOBS) --timeout 600 $(ARGS)

# The suites under ASan and UBSan, and the fuzzers. UCX and MPI leak where a job is cut short, and
# tests crash ranks on purpose, so only the first run looks for leaks and neither takes SIGSEGV.
# Reports go to files, since many processes are expected to fail and others have no stderr.
REPORTS = $(abspath $(BUILD))/address/reports
address_ctest = \
  ASAN_OPTIONS=handle_segv=0:intercept_tls_get_addr=0:detect_leaks=$(1):log_path=$(REPORTS)/pid \
  $(call ctest,$(BUILD)/address) -j $(JOBS) --timeout 900 $(2); ended=$$?; \
  ! grep -rlE 'ERROR|runtime error' $(REPORTS) | xargs -r cat | grep . && exit $$ended
ENDING_WELL = ^Conformance|^fuzz
# These run none of this build, hold a release build to its size, limit the address space, or
# corrupt memory on purpose.
NOT_SANITIZED = ^(clusters|models|project)|^(Footprint|Moved|Portability|RunningOutOf)|soak|large_jobs|Scale.(Two|Six)|Corruption
build-address: configure-tests
	$(call sanitized,address)
	cmake --build $(BUILD)/address -j $(JOBS)

test-address: build-address
	rm -rf $(REPORTS) && mkdir $(REPORTS)
	$(call address_ctest,1,-R '$(ENDING_WELL)' -E '$(SKIP)')
	$(call address_ctest,0,-I 1$(comma)$(comma)$(STRIDE) -E '$(ENDING_WELL)|$(NOT_SANITIZED)|$(SKIP)')

# The data plane's suites under TSan, started by the launcher of the ordinary build.
THREAD_PROGRAMS = $(abspath $(BUILD))/thread/tests/bin
RACING_ON_PURPOSE = Progress.ASleepingWaitNoticesAPlainPut
# Between hosts the ARMCI suite orders memory through MPI, which TSan does not see.
WITH_THREADS = ^Conformance|^Gasnet(Ex)?Suite.*/PAR_|^ArmciSuite.*/openmpi_Shared
build-threads: configure-tests
	$(call sanitized,thread)
	cmake --build $(BUILD)/thread -j $(JOBS) --target conformance_ranks protocol_test \
	  gasnet_suite_PAR gasnetex_suite_PAR armci_suite_openmpi
	mkdir -p $(BUILD)/thread/bin && ln -sf ../../bin/farside $(BUILD)/thread/bin/

test-threads: build-tests build-threads
	$(THREAD_PROGRAMS)/protocol_test --gtest_brief=1 --gtest_filter='Clients.*:Receiver.*:Origin.*'
	CONFORMANCE_RANKS=$(THREAD_PROGRAMS)/conformance_ranks COMPAT_PROGRAMS=$(THREAD_PROGRAMS) \
	  GTEST_FILTER=-$(RACING_ON_PURPOSE) TSAN_OPTIONS=suppressions=$(abspath tests/support/tsan.supp) \
	  $(call ctest,$(BUILD)) -j $(JOBS) --timeout 900 -R '$(WITH_THREADS)' -E '$(SKIP)'

test-long: build-tests build-address
	CHAOS_ROUNDS=300 $(call ctest,$(BUILD)) -R stress.chaos -V
	CHAOS_ROUNDS=1000 $(call ctest,$(BUILD)) -R '(network|survival).chaos' -V --timeout 7200
	cd $(BUILD)/address && for fuzzer in tests/bin/fuzz_*; do \
	  $$fuzzer -max_total_time=60 -malloc_limit_mb=0 -rss_limit_mb=1024 corpus/$${fuzzer##*/} || exit; \
	done

# Installs daemons, and needs root for the clusters.
test-clusters: build-tests npm
	.ci/install $(CLUSTER_PACKAGES)
	tests/clusters/install.sh $(BUILD)/tools
	PATH="$(abspath $(BUILD))/tools/kubernetes/bin:$$PATH" \
	  $(call ctest,$(BUILD)) -L clusters -V -j $(JOBS) --timeout 2400 $(ARGS)

test-rdma:
	RDMA_TESTS=all $(MAKE) test-clusters ARGS='-R rdma --timeout 7200'

bench: configure-tests
	.ci/install $(BENCH_PACKAGES)
	cmake --build $(BUILD) -j $(JOBS) --target farside_cli bench_floors bench_idle bench_whole \
	  bench_gateway bench_survival exhibit heat farside_python farside_native
	BUILD_FOLDER=$(abspath $(BUILD)) PYTHONPATH=tests/support:tests/gateway:tests/survival:$(BUILD)/python \
	  tests/support/with-own-network.sh /usr/bin/python3 -B tests/bench/compare.py $(BUILD) $(ARGS)

# Downloads Debian's NWChem source, builds it on Farside and on ARMCI-MPI, and checks and times it.
nwchem: configure-tests
	.ci/install $(NWCHEM_PACKAGES)
	cmake --build $(BUILD) -j $(JOBS)
	cmake --install $(BUILD) --prefix $(BUILD)/nwchem/farside >/dev/null
	tests/nwchem/build.sh $(BUILD)/nwchem/farside $(BUILD)/nwchem
	PYTHONPATH=tests/bench tests/support/with-own-network.sh /usr/bin/python3 -B tests/nwchem/run.py \
	  $(BUILD)/nwchem $(ARGS)

# Shadowing and deprecation are left to the compiler, since clang counts more as those. clang-tidy 22
# skips the system's headers, and takes a quarter of the default version's time.
lint: configure-tests $(BUF)
	.ci/install $(LINT_PACKAGES)
	clang-format --dry-run --Werror $(call sources,'*.cpp' '*.hpp' '*.c' '*.h')
	shellcheck $(call sources,'*.sh' '*.bash' '*.sbatch' .ci/install .ci/run)
	flake8 --max-line-length 100 $(call sources,'*.py')
	/usr/bin/mypy --strict --cache-dir $(BUILD)/mypy $(call sources,'*.py' '*.pyi' ':!tests' ':!setup.py')
	/usr/bin/mypy --strict --cache-dir $(BUILD)/mypy setup.py
	$(BUF) lint protos
	cmake --build $(BUILD) -j $(JOBS) --target farside_protos_grpc
	run-clang-tidy-22 -quiet -j $(JOBS) -p $(BUILD) -config "$$(cat .clang-tidy)" \
	  -extra-arg=-Wno-shadow -extra-arg=-Wno-deprecated-declarations \
	  -extra-arg=-Wno-unused-command-line-argument \
	  -extra-arg=-isystem$(abspath $(BUILD))/protos '^(?!.*/protos/)'

# So that targets which run side by side install nothing.
install-all: npm
	.ci/install $(BUILD_PACKAGES) $(TEST_PACKAGES) $(SANITIZER_PACKAGES) $(CLUSTER_PACKAGES) \
	  $(LINT_PACKAGES)

npm:
	command -v npm >/dev/null || .ci/install npm

$(BUF): | npm
	npm install --prefix $(BUILD)/tools --no-save --no-audit --no-fund @bufbuild/buf@$(BUF_VERSION)
