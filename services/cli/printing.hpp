#pragma once

#include <google/protobuf/message.h>

#include <string>

#include "common/tables.hpp"

namespace farside::services::cli {

/// Writes a line to standard output, at once.
void print_line(const std::string& line);

/// Writes `farside: ` and the line to standard error.
void print_notice(const std::string& line);

void print_table(const Table& rows);

/// On one line, in protobuf's JSON mapping.
std::string to_json(const google::protobuf::Message& message);
std::string to_json(const std::string& text);

}  // namespace farside::services::cli
