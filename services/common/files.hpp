#pragma once

#include <string>
#include <string_view>

namespace farside::services {

/// The whole of a file of settings, which may be a pipe. Throws an `Error` that calls it `what`.
std::string read_small_file(const std::string& path, std::string_view what);

}  // namespace farside::services
