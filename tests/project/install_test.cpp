// Installs Farside, moves the install, and builds and runs a program against it as a user would.

#include <gtest/gtest.h>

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
      EXPECT_EQ(occurrences(libraries.out, "libfarside.so.0 => " + prefix), 1U) << libraries;
    }

    const Result alone = run({hello});
    EXPECT_EQ(alone.code, 0) << alone;
    EXPECT_EQ(alone.out, "rank 0 of 1: 200\n");
    for (const std::string transport : {"auto", "ucx"}) {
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

}  // namespace
}  // namespace farside::test
