#include "property.hpp"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <cstdlib>
#include <sstream>

#include "../ranks/fixture.hpp"

namespace farside::conformance {
namespace {

void check_with_seed(int cases, std::uint64_t offset, const Property& property) {
  const char* given = std::getenv("RC_PARAMS");
  rc::detail::TestParams parameters =
      rc::detail::configFromString(given == nullptr ? "" : given).testParams;
  parameters.seed += offset;
  parameters.maxSuccess = cases;
  rc::detail::TestListenerAdapter silent;
  const rc::detail::TestResult result = rc::detail::checkTestable(
      [&] {
        std::string problem;
        try {
          problem = property();
        } catch (const Error& error) {
          // It ends the job at once, since other ranks may be waiting in a collective.
          ADD_FAILURE() << error.what();
        }
        if (!problem.empty()) RC_FAIL(problem);
      },
      rc::detail::TestMetadata{}, parameters, silent,
      std::unordered_map<std::string, rc::detail::Reproduce>{});
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

}  // namespace

std::int64_t pick(std::int64_t least, std::int64_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

void check_on_each_rank(int cases, const Property& property) {
  check_with_seed(cases, 100 * job().size() + job().rank(), property);
}

void check_together(int cases, const Property& property) {
  std::string verdict;
  const auto announce = job().define(
      fresh_name(), [&](int /*from*/, std::string_view problem) { verdict = problem; });
  check_with_seed(cases, job().size(), [&] {
    if (const std::string problem = property(); !problem.empty()) {
      for (int rank = 0; rank < job().size(); ++rank) announce.send(rank, problem);
    }
    job().quiesce();
    return std::exchange(verdict, {});
  });
}

}  // namespace farside::conformance
