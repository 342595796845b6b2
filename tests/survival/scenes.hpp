#pragma once

#include <cstdio>
#include <farside/farside.hpp>
#include <functional>
#include <map>
#include <string>
#include <vector>

// What the ranks of the tests beside this do. A rank that finds a fault ends the job.
namespace survivor {

using namespace farside;

struct Stage {
  Job& job;
  /// What follows the scene's name on the command line.
  std::vector<std::string> arguments;

  [[nodiscard]] int number(std::size_t at) const { return std::stoi(arguments.at(at)); }
  [[nodiscard]] int host() const { return job.host_of(job.rank()); }
  [[nodiscard]] std::vector<int> ranks_on(int host) const;
};

using Scenes = std::map<std::string, std::function<void(const Stage&)>>;
void add_loss_scenes(Scenes& scenes);
void add_checkpoint_scenes(Scenes& scenes);

void check(bool holds, const std::string& note = "", int line = __builtin_LINE());
/// Checks that `call` throws with `code`.
Error failure_of(ErrorCode code, const std::function<void()>& call, int line = __builtin_LINE());

/// Prints `rank N: TEXT`.
void say(const std::string& text);
/// Makes no call meanwhile.
void await_file(const std::string& path);
[[noreturn]] void die();
/// Until this rank knows of so many lost ranks. It acknowledges them.
void await_losses(const Job& job, std::size_t ranks);

}  // namespace survivor
