#include "launcher/programs.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <optional>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

/// If `word` is the flag for the ranks, the number that is joined to it, which may be empty.
std::optional<std::string> after_ranks_flag(const std::string& word) {
  if (word == "-n" || word == "-np" || word == "--ranks") return "";
  if (word.starts_with("--ranks=")) return word.substr(word.find('=') + 1);
  if (word.starts_with("-n") && absl::ascii_isdigit(word[2])) return word.substr(2);
  return std::nullopt;
}

}  // namespace

std::vector<Program> split_programs(int ranks, const std::vector<std::string>& words) {
  std::vector<Program> programs{{.ranks = ranks}};
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto has_next = [&] { return std::next(word) != words.end(); };
    auto count = *word == ":" && has_next() ? after_ranks_flag(word[1]) : std::nullopt;
    if (!count) {
      programs.back().command.push_back(*word);
      continue;
    }
    ++word;
    if (count->empty() && has_next()) count = *++word;
    int& more = programs.emplace_back().ranks;
    if (!absl::SimpleAtoi(*count, &more) || more < 1 ||
        more > bootstrap::kMaxRanksPerHost - ranks) {
      fail(ErrorCode::kInvalidArgument, "after a colon, -n is given ", quote(*count),
           "; each program has at least 1 rank, and a host at most ", bootstrap::kMaxRanksPerHost);
    }
    ranks += more;
    if (has_next() && word[1] == "--") {
      ++word;
    } else if (has_next() && word[1].starts_with('-')) {
      fail(ErrorCode::kInvalidArgument, "after a colon only -n is taken; put ", quote(word[1]),
           " before the first program");
    }
  }
  for (const Program& program : programs) {
    if (program.command.empty()) {
      fail(ErrorCode::kInvalidArgument, "a colon needs a program on each side: ./a : -n 2 ./b");
    }
  }
  return programs;
}

}  // namespace farside::services
