#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>
#include <vector>

namespace farside::services::cli {

/// Writes a line to standard output, at once.
void print_line(const std::string& line);

/// With each column as wide as its widest cell. The cells may hold any bytes.
void print_table(const std::vector<std::vector<std::string>>& rows);

/// On one line, in protobuf's JSON mapping.
std::string to_json(const google::protobuf::Message& message);
std::string to_json(const std::string& text);

/// `512 B` or `1.5 GiB`.
std::string short_bytes(std::uint64_t bytes);

}  // namespace farside::services::cli
