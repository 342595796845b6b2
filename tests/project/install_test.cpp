// Installs Farside, moves the install, and builds and runs a program against it as a user would.

#include <gtest/gtest.h>

#include <array>
#include <filesystem>

#include "support/jobs.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

testing::AssertionResult succeeds(const Command& command, const ProcessOptions& options = {}) {
  const Result result = run(command, options);
  return result.code == 0 ? testing::AssertionSuccess() : testing::AssertionFailure() << result;
}

class MovedInstall : public testing::Test {
 protected:
  void SetUp() override {
    const std::string first = folder.path() / "first";
    ASSERT_TRUE(succeeds({CMAKE_PROGRAM, "--install", BUILD_FOLDER, "--prefix", first}));
    std::filesystem::rename(first, prefix);
    std::filesystem::copy(SOURCE_FOLDER "/examples/hello.cpp", folder.path());
  }

  void expect_to_run(const std::string& hello) const {
    const std::string farside = prefix + "/" BIN_FOLDER "/farside";
    for (const std::string& program : {hello, farside}) {
      const Result libraries = run({"ldd", program});
      EXPECT_EQ(occurrences(libraries.out, "libfarside.so.1 => " + prefix), 1U) << libraries;
    }

    const Result alone = run({hello});
    EXPECT_EQ(alone.code, 0) << alone;
    EXPECT_EQ(alone.out, "rank 0 of 1: 200\n");
    for (const std::string transport : {"auto", "tcp", "ucx"}) {
      const Result job = run({farside, "run", "-n", "4", "--bind", "none", "--", hello},
                             {.variables = {"FARSIDE_TRANSPORT=" + transport}});
      EXPECT_EQ(job.code, 0) << job;
      EXPECT_EQ(occurrences(job.out, "rank 0 of 4: 206\n"), 1U) << job;
    }
  }

  const TempFolder folder;
  const std::string prefix = folder.path() / "moved";
};

TEST_F(MovedInstall, ServesPkgConfig) {
  ASSERT_TRUE(succeeds(
      {"sh", "-c", R"(cd "$1" && "$2" hello.cpp -o hello $(pkg-config --cflags --libs farside))",
       "sh", folder.path(), COMPILER},
      {.variables = {"PKG_CONFIG_PATH=" + prefix + "/" LIB_FOLDER "/pkgconfig"}}));
  expect_to_run(folder.path() / "hello");
}

TEST_F(MovedInstall, ServesFindPackage) {
  folder.write("CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.22)
    project(hello CXX)
    find_package(Farside REQUIRED)
    add_executable(hello hello.cpp)
    target_link_libraries(hello PRIVATE Farside::farside)
  )");
  const std::string build = folder.path() / "build";
  ASSERT_TRUE(succeeds({CMAKE_PROGRAM, "-S", folder.path(), "-B", build, "-G", GENERATOR,
                        "-DCMAKE_PREFIX_PATH=" + prefix},
                       {.variables = {"CXX=" COMPILER}}));
  ASSERT_TRUE(succeeds({CMAKE_PROGRAM, "--build", build}));
  expect_to_run(build + "/hello");
}

const char* const kGasnetHello = R"(
  #include <gasnet.h>
  static gasnet_hsl_t lock = GASNET_HSL_INITIALIZER;
  static int sum;
  static void add(gasnet_token_t token, gasnet_handlerarg_t value) {
    (void)token;
    gasnet_hsl_lock(&lock);
    sum += value;
    gasnet_hsl_unlock(&lock);
  }
  int main(int argc, char** argv) {
    GASNET_BEGIN_FUNCTION();
    gasnet_handlerentry_t entry = {0, (void (*)(void))add};
    gasnet_init(&argc, &argv);
    gasnet_attach(&entry, 1, gasnet_getMaxGlobalSegmentSize() / 2 / GASNET_PAGESIZE * GASNET_PAGESIZE, 0);
    gasnet_AMRequestShort1(0, entry.index, 21);
    GASNET_BLOCKUNTIL(gasnet_mynode() != 0 || sum == 42);
    printf("%d under %s\n", sum, GASNET_CONFIG_STRING);
    return 0;
  }
)";

class MovedFaces : public MovedInstall {
 protected:
  /// Runs `script` in the folder, where `$CC`, `$CXX` and pkg-config are set up.
  [[nodiscard]] Result in_folder(const std::string& script) const {
    return run({"sh", "-c", "cd \"$1\" && " + script, "sh", folder.path()},
               {.variables = {"CC=" C_COMPILER, "CXX=" COMPILER, "PREFIX=" + prefix,
                              "PKG_CONFIG_PATH=" + prefix + "/" LIB_FOLDER "/pkgconfig"}});
  }

  /// Builds `source` as a project that knows only C.
  [[nodiscard]] Result build_with_cmake(const std::string& source,
                                        const std::string& target) const {
    folder.write("CMakeLists.txt",
                 "cmake_minimum_required(VERSION 3.22)\nproject(hello C)\n"
                 "find_package(Farside REQUIRED)\nadd_executable(hello " +
                     source + ")\ntarget_link_libraries(hello PRIVATE " + target + ")\n");
    return in_folder("'" CMAKE_PROGRAM "' -B build -G '" GENERATOR
                     "' -DCMAKE_PREFIX_PATH=$PREFIX && '" CMAKE_PROGRAM "' --build build");
  }
};

TEST_F(MovedFaces, GasnetServesCAndCxxByEveryRoute) {
  folder.write("hello.c", kGasnetHello);
  folder.write("Makefile",
               "include $(PREFIX)/include/farside-conduit/farside-par.mak\n"
               "made: hello.c\n\t$(GASNET_CC) $(GASNET_CPPFLAGS) $(GASNET_CFLAGS) $< -o $@ "
               "$(GASNET_LIBS)\n");
  const std::string rest =
      " -pedantic -Wall -Wextra -Werror hello.c $(pkg-config --cflags --libs farside-gasnet)";
  for (const Result& built : {in_folder("$CC -std=c99 -o c" + rest),
                              in_folder("$CXX -std=c++11 -DGASNET_PARSYNC -o cxx -xc++" + rest),
                              in_folder("make"), build_with_cmake("hello.c", "Farside::gasnet")}) {
    ASSERT_EQ(built.code, 0) << built;
  }
  for (const auto& [program, mode] : std::initializer_list<std::array<std::string, 2>>{
           {"c", "SEQ"}, {"cxx", "PARSYNC"}, {"made", "PAR"}, {"build/hello", "SEQ"}}) {
    const Result job =
        in_folder("$PREFIX/" BIN_FOLDER "/farside run -n 2 --bind none -- ./" + program);
    EXPECT_EQ(job.code, 0) << job;
    EXPECT_EQ(occurrences(job.out, "42 under SPEC=1.8,CONDUIT=FARSIDE,THREADMODEL=" + mode + ","),
              1U)
        << job;
    EXPECT_EQ(occurrences(in_folder("ldd " + program).out, "=> " + prefix), 2U) << program;
  }
}

TEST_F(MovedFaces, GasnetHasARootAsConfigureScriptsExpect) {
  folder.write("hello.c", kGasnetHello);
  folder.write("Makefile",
               "include $(ROOT)/include/farside-conduit/farside-seq.mak\n"
               "made: hello.c\n\t$(GASNET_CC) $(GASNET_CPPFLAGS) $< -o $@ $(GASNET_LIBS)\n"
               "\t@echo $(GASNET_CPPFLAGS)\n");
  const Result result = in_folder(R"(
    export ROOT=$(pkg-config --variable=root farside-gasnet) && cd "$ROOT/include" && echo *-conduit &&
    awk '/GASNET_RELEASE_VERSION_/ {printf "%s.", $3}' gasnet_config.h && cd "$1" && make -s &&
    $CC -I"$ROOT/include" -include farside-conduit/gasnet_core.h -c hello.c &&
    $(pkg-config --variable=GASNET_CC gasnet-farside-par) hello.c -o found \
      $(pkg-config --cflags --libs gasnet-farside-par) &&
    "$ROOT/bin/gasnetrun_farside" -n 2 ./made && GASNET_PSHM_NODES=2 ./found)");
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_TRUE(result.out.starts_with("farside-conduit\n2025.8.0.-D_GNU_SOURCE=1 -DGASNET_SEQ"))
      << result;
  EXPECT_EQ(occurrences(result.out, "42 under"), 2U) << result;
}

TEST_F(MovedFaces, GasnetExHasARootWithTheConduitsThatItsClientsKnow) {
  folder.write("hello.c", R"(
    #include <gasnetex.h>
    #include <gasnet_coll.h>
    #include <gasnet_mk.h>
    #include <gasnet_ratomic.h>
    #include <gasnet_vis.h>
    int main(int argc, char** argv) {
      gex_Client_t client;
      gex_EP_t ep;
      gex_TM_t tm;
      int sum = 21;
      if (gex_Client_Init(&client, &ep, &tm, "HELLO", &argc, &argv, 0) != GASNET_OK) return 3;
      gex_Event_Wait(gex_Coll_ReduceToAllNB(tm, &sum, &sum, GEX_DT_I32, 4, 1, GEX_OP_ADD, 0, 0, 0));
      printf("%d\n", sum);
      return 0;
    }
  )");
  folder.write("Makefile",
               "include $(ROOT)/include/udp-conduit/udp-par.mak\n"
               "udp: hello.c\n\t$(GASNET_CXX) -std=c++11 $(STRICT) $(GASNET_CXXCPPFLAGS) -xc++ $< "
               "-o $@ $(GASNET_LDFLAGS) $(GASNET_LIBS)\n");
  folder.write("conduits.in", "@CONDUITS@@UNKNOWN@\n");
  const Result result = in_folder(R"(
    export ROOT=$(pkg-config --variable=gex_root farside-gasnet) STRICT='-pedantic -Wall -Wextra -Werror' &&
    make -s && export PKG_CONFIG_PATH=$ROOT/lib/pkgconfig &&
    $CC -std=c99 $STRICT hello.c -o smp $(pkg-config --cflags --libs gasnet-smp-seq) &&
    "$ROOT/bin/amudprun" -np 2 ./udp && GASNET_PSHM_NODES=2 ./smp &&
    CONFIG_FILES=conduits:conduits.in "$ROOT/include/config.status" && cat conduits)");
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_EQ(result.out, "42\n42\n42\n42\nudp smp\n");

  const Result apart =
      in_folder("FARSIDE_TRANSPORT=tcp $PREFIX/" BIN_FOLDER "/farside run -n 2 -- ./smp");
  EXPECT_EQ(apart.code, 1) << apart;
  EXPECT_GE(occurrences(apart.err, "built for the smp conduit"), 1U) << apart;
}

TEST_F(MovedFaces, GasnetsRootHasTheToolsFragmentsAndTheLibraries) {
  folder.write("tool.c",
               "#include <gasnet_tools.h>\n"
               "int main(void) { printf(\"%d\\n\", (int)gasnett_parse_int(TEXT, 1)); }\n");
  folder.write("Makefile",
               "include $(ROOT)/include/gasnet_tools-par.mak\n"
               "made: tool.c\n\t$(GASNETTOOLS_CC) $(GASNETTOOLS_CPPFLAGS) $< -o $@ "
               "$(GASNETTOOLS_LIBS)\n");
  const Result result = in_folder(R"(
    export ROOT=$(pkg-config --variable=root farside-gasnet) &&
    make -s MANUAL_DEFINES='-DTEXT=\"1k\"' && ./made &&
    cc tool.c -DTEXT='"2k"' -o found \
      $(PKG_CONFIG_PATH=$ROOT/lib/pkgconfig pkg-config --cflags --libs gasnet_tools-seq) && ./found &&
    test -f "$ROOT/lib/libgasnet-farside-par.so")");
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_EQ(result.out, "1024\n2048\n");
}

TEST_F(MovedFaces, GasnetRefusesWhatItDoesNotSupport) {
  folder.write("hello.c", kGasnetHello);
  for (const auto& [flags, reason] : std::initializer_list<std::array<std::string, 2>>{
           {"-DGASNET_SEGMENT_EVERYTHING", "does not support GASNET_SEGMENT_EVERYTHING"},
           {"-DGASNET_SEQ -DGASNET_PAR", "at most one of GASNET_SEQ"}}) {
    const Result result =
        in_folder("$CC -c hello.c $(pkg-config --cflags farside-gasnet) " + flags);
    EXPECT_NE(result.code, 0);
    EXPECT_GE(occurrences(result.err, reason), 1U) << result;
  }
}

TEST_F(MovedFaces, ArmciServesEachMpiThatIsInstalled) {
  folder.write("hello.c", R"(
    #include <message.h>
    #include <armcix.h>
    #include <stdio.h>
    int main(int argc, char** argv) {
      void* word;
      MPI_Init(&argc, &argv);
      ARMCI_Init();
      ARMCI_Malloc(&word, sizeof(int));
      ARMCI_PutValueInt(41 + ARMCI_FARSIDE, word, armci_msg_me());
      printf("%d\n", *(int*)word);
      ARMCI_Finalize();
      return MPI_Finalize();
    }
  )");
  int installed = 0;
  for (const auto& [mpi, package] : std::initializer_list<std::array<std::string, 2>>{
           {"openmpi", "ompi-c"}, {"mpich", "mpich"}}) {
    if (in_folder("pkg-config --exists " + package).code != 0) continue;
    ++installed;
    const std::string rest = " hello.c $(pkg-config --cflags --libs farside-armci-" + mpi + ")";
    for (const Result& built :
         {in_folder("$CC -std=c99 -pedantic -Wall -Werror -o c" + rest),
          in_folder("$CXX -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX -o cxx -xc++" + rest),
          // As NWChem and Global Arrays link, with no run path.
          in_folder("mpi=" + mpi +
                    " && root=$(pkg-config --variable=root farside-armci-$mpi) && "
                    "mpicc.$mpi -o rooted -I$root/include hello.c -L$root/lib -larmci"),
          build_with_cmake("hello.c", "Farside::armci_" + mpi)}) {
      ASSERT_EQ(built.code, 0) << built;
    }
    // Each is a job of one, which keeps off the network.
    const Result jobs = in_folder(
        "export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self && "
        "./c && ./cxx && build/hello && cd / && $1/rooted");
    EXPECT_EQ(jobs.code, 0) << jobs;
    EXPECT_EQ(jobs.out, "42\n42\n42\n42\n") << mpi;
  }
  if (installed == 0) GTEST_SKIP() << "neither Open MPI nor MPICH is installed";
}

}  // namespace
}  // namespace farside::test
