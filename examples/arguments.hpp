#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <farside/farside.hpp>
#include <string_view>

/// Whether `flag` is on the command line, from which this takes it.
inline bool take_flag(int& argc, char** argv, std::string_view flag) {
  const int given = argc;
  argc = static_cast<int>(std::remove(argv + 1, argv + argc, flag) - argv);
  return argc != given;
}

/// The numbers on the command line, in place of the first of `numbers`. Anything but numbers from 1
/// to `most` ends the job with `usage`.
template <std::size_t Count>
std::array<long, Count> read_numbers(const farside::Job& job, int argc, char** argv,
                                     const char* usage, std::array<long, Count> numbers,
                                     long most = 1'000'000) {
  bool good = argc - 1 <= static_cast<int>(Count);
  for (int at = 1; good && at < argc; ++at) {
    const std::string_view text = argv[at];
    long& number = numbers[at - 1];
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    good = error == std::errc{} && *end == '\0' && number >= 1 && number <= most;
  }
  if (good) return numbers;
  if (job.is_replacement()) job.exit(2);
  if (job.rank() == 0) std::fprintf(stderr, "usage: %s, each from 1 to %ld\n", usage, most);
  job.barrier();
  job.exit(2);
}
