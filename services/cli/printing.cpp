#include "cli/printing.hpp"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <cstdio>

#include "common/names.hpp"

namespace farside::services::cli {

void print_line(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

void print_notice(const std::string& line) { std::fprintf(stderr, "farside: %s\n", line.c_str()); }

void print_table(const Table& rows) {
  for (const std::string& line : format_table(rows)) print_line(line);
}

std::string to_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  std::string text;
  static_cast<void>(google::protobuf::util::MessageToJsonString(message, &text, options));
  return text;
}

std::string to_json(const std::string& text) {
  google::protobuf::Value value;
  value.set_string_value(plain_text(text));
  return to_json(value);
}

}  // namespace farside::services::cli
