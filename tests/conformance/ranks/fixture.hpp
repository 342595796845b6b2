#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <farside/farside.hpp>
#include <span>
#include <string>
#include <vector>

// The conformance tests run in every rank of one job, in the same order. The first failure on any
// rank ends the job.
namespace farside::conformance {

Job& job();
/// Whether the job joined with `Threads::kMultiple`.
bool several_threads();

inline int next_rank() { return (job().rank() + 1) % job().size(); }
inline int previous_rank() { return (job().rank() + job().size() - 1) % job().size(); }

/// A name that no handler has yet, and that is the same on all ranks.
std::string fresh_name();

/// Frees its segment, collectively, at the end of a test.
template <class T>
struct Scoped : Segment<T> {
  explicit Scoped(std::uint64_t count) : Segment<T>(job().allocate<T>(count)) {}
  Scoped(const Scoped&) = delete;
  ~Scoped() {
    if (std::uncaught_exceptions() == 0) job().free(Segment<T>(*this));
  }
};

/// Bytes that differ from seed to seed and do not repeat at any power of two.
std::vector<std::byte> pattern(std::size_t bytes, std::uint64_t seed);
testing::AssertionResult has_pattern(std::span<const std::byte> bytes, std::uint64_t seed);
bool all_zero(std::span<const std::byte> bytes);

/// Sizes on both sides of each point where a protocol changes, up to `most`.
std::vector<std::size_t> threshold_sizes(std::size_t most);

/// Matches a callable that throws an `Error` of this rank with the code and the text.
inline auto refuses(ErrorCode code, const std::string& text) {
  return testing::Throws<Error>(testing::AllOf(
      testing::Property(&Error::code, code), testing::Property(&Error::rank, job().rank()),
      testing::Property(&Error::message, testing::HasSubstr(text))));
}

/// Busy, with no Farside call, until `word` is not zero.
void compute_until_set(std::uint64_t& word);

}  // namespace farside::conformance
