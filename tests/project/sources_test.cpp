// Rules for the source tree: which way includes run, what is exported, and that it builds for
// another architecture.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "support/jobs.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

namespace fs = std::filesystem;

using Levels = std::map<std::string, int, std::less<>>;

// A file may include from its own layer and from those of a lower level. The public headers are
// the words that all layers share.
const Levels kDataPlaneLevels{
    {"include", 0},     {"base", 1},      {"crypto", 2},    {"bootstrap", 3}, {"kernels", 3},
    {"topology", 2},    {"transport", 3}, {"telemetry", 4}, {"session", 5},   {"protocol", 6},
    {"progress", 7},    {"am", 8},        {"coll", 9},      {"memory", 10},   {"rma", 11},
    {"team", 11},       {"array", 12},    {"exposure", 12}, {"runtime", 13},  {"api", 14},
    {"checkpoint", 15}, {"c", 15},        {"compat", 15},   {"python", 15}};
const Levels kServiceLevels{{"common", 0},   {"auth", 1},    {"diagnosis", 1}, {"metrics", 1},
                            {"daemon", 2},   {"rpc", 2},     {"slurm", 2},     {"agent", 3},
                            {"control", 3},  {"gateway", 3}, {"bench", 4},     {"client", 4},
                            {"launcher", 5}, {"cli", 6}};

/// Empty for a path such as `<array>` that has none.
std::string_view first_folder(std::string_view path) {
  const std::size_t slash = path.find('/');
  return slash == std::string_view::npos ? "" : path.substr(0, slash);
}

bool runs_downwards(const Levels& levels, std::string_view from, std::string_view to) {
  return from == to || levels.find(to)->second < levels.find(from)->second;
}

/// Why `file`, a path from the top of the tree, may not include `header`. Empty if it may.
std::string objection(std::string_view file, std::string_view header) {
  const bool in_data_plane = file.starts_with("dataplane/");
  const Levels& levels = in_data_plane ? kDataPlaneLevels : kServiceLevels;
  const std::string_view from = first_folder(file.substr(file.find('/') + 1));
  const std::string_view to = first_folder(header);
  if (!levels.contains(from)) return "its folder is no known layer";
  if (header.find("..") != std::string_view::npos) return "a relative path hides the layer";
  if ((to == "ucp" || to == "ucs" || to == "uct") &&
      !file.starts_with("dataplane/transport/ucx/")) {
    return "UCX belongs to transport/ucx";
  }
  if ((from == "compat" || from == "python") && to != from && levels.contains(to))
    return "a compatibility layer or a binding uses only the public API";
  if (levels.contains(to)) return runs_downwards(levels, from, to) ? "" : "it is not a lower layer";
  if (in_data_plane) {
    const bool control_plane = to.starts_with("grpc") || to == "google" || to == "prometheus" ||
                               header.ends_with(".pb.h") || kServiceLevels.contains(to);
    return control_plane ? "the data plane has nothing of the control plane" : "";
  }
  if (from == "agent" && kDataPlaneLevels.contains(to) && to != "base" && to != "bootstrap" &&
      to != "telemetry" && to != "topology") {
    return "the agent sees only base, bootstrap, telemetry and topology";
  }
  return "";
}

/// The text of each C and C++ file under `folder`, by its path from the top of the tree.
std::map<std::string, std::string> sources_under(const std::string& folder) {
  std::map<std::string, std::string> sources;
  for (const fs::path& path : fs::recursive_directory_iterator(SOURCE_FOLDER "/" + folder)) {
    const std::string kind = path.extension();
    if (kind != ".cpp" && kind != ".hpp" && kind != ".c" && kind != ".h") continue;
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    sources[path.lexically_relative(SOURCE_FOLDER)] = text.str();
  }
  return sources;
}

TEST(Layers, IncludesRunOneWay) {
  for (const std::string folder : {"dataplane", "services"}) {
    int includes = 0;
    for (const auto& [file, text] : sources_under(folder)) {
      std::istringstream words(text);
      for (std::string word; words >> word;) {
        if (word != "#include" || !(words >> word)) continue;
        ++includes;
        EXPECT_EQ(objection(file, word.substr(1, word.size() - 2)), "")
            << file << " includes " << word;
      }
    }
    EXPECT_GT(includes, 100) << "the sources in " << folder << " were not found";
  }
}

TEST(Layers, TheRuleCatchesEachKindOfBreach) {
  for (const auto& [file, header] : std::initializer_list<std::pair<const char*, const char*>>{
           {"dataplane/coll/a.cpp", "memory/b.hpp"},
           {"dataplane/am/a.cpp", "rma/b.hpp"},
           {"dataplane/base/a.cpp", "../api/b.hpp"},
           {"dataplane/include/farside/a.hpp", "base/b.hpp"},
           {"dataplane/transport/shm/a.cpp", "ucp/api/ucp.h"},
           {"dataplane/api/a.cpp", "grpcpp/grpcpp.h"},
           {"dataplane/api/a.cpp", "farside/v1/job.pb.h"},
           {"dataplane/api/a.cpp", "common/b.hpp"},
           {"dataplane/compat/gasnet/a.cpp", "runtime/runtime.hpp"},
           {"dataplane/elsewhere/a.cpp", "vector"},
           {"services/agent/a.cpp", "control/b.hpp"},
           {"services/agent/a.cpp", "progress/b.hpp"},
           {"services/common/a.cpp", "cli/b.hpp"}}) {
    EXPECT_NE(objection(file, header), "") << file << " includes " << header;
  }
}

TEST(Library, HasASonameAndExportsOnlyWhatItsHeadersDefine) {
  EXPECT_EQ(occurrences(run({"readelf", "-d", LIBRARY}).out, "soname: [libfarside.so.1]"), 1U);
  std::string headers;
  for (const auto& [file, text] : sources_under("dataplane/include")) headers += text;
  const auto symbols = sorted_lines(run({"nm", "-DCj", "--defined-only", LIBRARY}).out);
  EXPECT_GT(symbols.size(), 100U);
  for (const std::string& symbol : symbols) {
    if (symbol.ends_with(" for farside::Error")) continue;
    if (symbol.starts_with("farside_") && occurrences(headers, ' ' + symbol + '(') != 0) continue;
    ASSERT_TRUE(symbol.starts_with("farside::")) << symbol;
    const std::string path = symbol.substr(symbol.starts_with("farside::detail::") ? 17
                                           : symbol.starts_with("farside::core::") ? 15
                                                                                   : 9);
    const std::string name = path.substr(0, path.find_first_of(":(["));
    // A class that is only a friend is followed by a semicolon.
    const bool is_class = path.starts_with(name + "::");
    EXPECT_GT(occurrences(headers, is_class ? ' ' + name + " {" : name) +
                  occurrences(headers, "class " + name + " : "),
              0U)
        << symbol;
  }
}

TEST(Portability, CodeThatDependsOnTheArchitectureBuildsForAarch64) {
  const std::string compiler = "aarch64-linux-gnu-g++";
  if (run({"sh", "-c", "command -v " + compiler}).code != 0) {
    GTEST_SKIP() << compiler << " is not installed";
  }
  const TempFolder scratch;
  const std::string root = SOURCE_FOLDER "/";
  const Command compile{compiler,
                        "-std=c++20",
                        "-O0",
                        "-Wall",
                        "-Wextra",
                        "-Werror",
                        "-Wno-missing-field-initializers",
                        "-I" + root + "dataplane",
                        "-I" + root + "dataplane/include",
                        "-c",
                        "-o",
                        scratch.path() / "object"};
  bool found_kernels = false;
  for (const auto& [file, text] : sources_under("dataplane")) {
    std::size_t signs = 0;
    for (const char* sign : {"__x86_64__", "__aarch64__", "_ia32_", "intrin.h", "asm ", "asm("}) {
      signs += occurrences(text, sign);
    }
    if (signs == 0) continue;
    found_kernels = found_kernels || file.ends_with("/kernels.cpp");
    // A header's inline functions reach the assembler only if they are kept.
    const Result result =
        run(compile + (file.ends_with(".cpp") ? Command{root + file}
                                              : Command{"-fkeep-inline-functions", "-include",
                                                        root + file, "-xc++", "/dev/null"}));
    EXPECT_EQ(result.code, 0) << file << ": " << result;
  }
  EXPECT_TRUE(found_kernels);
}

}  // namespace
}  // namespace farside::test
