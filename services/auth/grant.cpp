#include "auth/grant.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {

bool Grant::has(Scope scope) const {
  const auto listed = [this](Scope each) { return scopes[static_cast<std::size_t>(each)]; };
  return listed(scope) || listed(Scope::kAdmin) ||
         (scope == Scope::kMetrics && listed(Scope::kRead));
}

bool Grant::covers(std::string_view job) const {
  const std::string text(job);
  // fnmatch would stop at a zero byte, and take the name for a shorter one.
  return jobs.empty() || (text.find('\0') == std::string::npos &&
                          std::any_of(jobs.begin(), jobs.end(), [&](const std::string& pattern) {
                            return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
                          }));
}

std::string Grant::fitted(const std::string& job) const {
  if (covers(job)) return job;
  for (const std::string& pattern : jobs) {
    const std::size_t star = pattern.rfind('*');
    if (star == std::string::npos) continue;
    std::string filled = pattern;
    filled.replace(star, 1, job);
    std::erase(filled, '*');
    if (covers(filled)) return filled;
  }
  return job;
}

void Grant::require(Scope scope) const {
  if (has(scope)) return;
  fail(ErrorCode::kDenied, "the token ", quote(name), " lacks the scope '",
       kScopeNames.at(static_cast<std::size_t>(scope)), '\'');
}

void Grant::require(Scope scope, std::string_view job) const {
  require(scope);
  if (!covers(job))
    fail(ErrorCode::kDenied, "the token ", quote(name), " is not for job ", quote(job));
}

}  // namespace farside::services
