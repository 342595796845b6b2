#pragma once

#include <string>
#include <vector>

namespace farside::services {

/// One warning for each variable in `environment` that begins with FARSIDE_ and that nothing
/// reads, with the nearest name that something does.
std::vector<std::string> warn_of_unknown_variables(const char* const* environment);

}  // namespace farside::services
