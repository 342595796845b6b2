// Every rank calls every other with messages of every size, often enough to earn rings and to go
// around them. Each then prints its proportional set size in KiB.

#include <farside/farside.hpp>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

int main() {
  farside::Job job = farside::join();
  const auto echo = job.define("echo", [](int /*from*/, std::string_view text) { return text; });
  const std::string text(farside::kMaxMediumBytes - 16, 'x');
  std::vector<std::size_t> sizes(40, 1000);
  sizes.insert(sizes.end(), {8, 4000, text.size()});

  for (int step = 1; step < job.size(); ++step) {
    std::vector<farside::Future<std::string>> answers;
    answers.reserve(sizes.size());
    for (const std::size_t size : sizes) {
      answers.push_back(echo.call((job.rank() + step) % job.size(), {text.data(), size}));
    }
    for (std::size_t at = 0; at < sizes.size(); ++at) {
      if (answers[at].get().size() != sizes[at]) job.exit(1);
    }
  }
  job.quiesce();

  std::ifstream totals("/proc/self/smaps_rollup");
  for (std::string word; totals >> word;) {
    if (word == "Pss:" && totals >> word) std::cout << word << '\n';
  }
  job.finish();
}
