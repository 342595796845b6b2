// libFuzzer's entry points. The first argument that is no flag names the corpus, as usual; if that
// is a folder or does not exist, the target's seeds are written there.

#include <farside/error.hpp>
#include <filesystem>
#include <fstream>

#include "target.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's and ASan's.

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  namespace fs = std::filesystem;
  const std::vector<std::string> seeds = farside::fuzz::seeds();
  // A seed that is refused ends the run here, since a target may never get past its first check.
  for (const std::string& seed : seeds) farside::fuzz::try_input(seed);
  for (const char* argument : std::span(*argv, *argc).subspan(1)) {
    if (argument[0] == '-') continue;
    if (fs::is_regular_file(argument)) break;
    fs::create_directories(argument);
    int number = 0;
    for (const std::string& seed : seeds) {
      std::ofstream(fs::path(argument) / ("seed-" + std::to_string(++number))) << seed;
    }
    break;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    farside::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  } catch (const farside::Error&) {
  }
  return 0;
}

/// A tagged message may ask for any amount, and is refused if that is not to be had.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=64";
}

// NOLINTEND(readability-identifier-naming)
