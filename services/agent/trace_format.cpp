#include "agent/trace_format.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace farside::services {
namespace {

void add_microseconds(std::string& out, std::int64_t ns) {
  ns = std::max<std::int64_t>(ns, 0);
  absl::StrAppend(&out, ns / 1000, ".", absl::Dec(ns % 1000, absl::kZeroPad3));
}

}  // namespace

void TraceFormat::add_text(std::string_view text) {
  out_ += '"';
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') out_ += '\\';
    out_ += letter;
  }
  out_ += '"';
}

void TraceFormat::begin(char phase, std::string_view name, std::string_view category, Track track,
                        std::int64_t time) {
  out_ += ",\n{\"name\":";
  add_text(name);
  out_ += R"(,"cat":)";
  add_text(category);
  out_ += R"(,"ph":")";
  out_ += phase;
  absl::StrAppend(&out_, R"(","pid":)", process_, R"(,"tid":)",
                  2 * process_ + static_cast<int>(track), R"(,"ts":)");
  add_microseconds(out_, time);
}

void TraceFormat::name_rank(std::string_view host) {
  const auto label = [this](const char* what, Track track, const std::string& name) {
    begin('M', what, "__metadata", track, 0);
    out_ += R"(,"args":{"name":)";
    add_text(name);
    out_ += "}}";
  };
  label("process_name", Track::kWaits,
        absl::StrCat("rank ", process_ - 1, " (", std::string(host), ")"));
  label("thread_name", Track::kWaits, "waits");
  label("thread_name", Track::kMessages, "messages");
}

void TraceFormat::wait(std::string_view name, std::string_view cause, std::int64_t time,
                       std::int64_t length) {
  begin('X', name, cause, Track::kWaits, time);
  out_ += R"(,"dur":)";
  add_microseconds(out_, length);
  out_ += '}';
}

void TraceFormat::message(std::string_view name, std::string_view category, std::int64_t time,
                          int peer, std::string_view count_name, std::uint64_t count) {
  // An arrow needs a slice, and no instant, at each end.
  begin('X', name, category, Track::kMessages, time);
  absl::StrAppend(&out_, R"(,"dur":0.001,"args":{"peer":)", peer);
  if (!count_name.empty()) absl::StrAppend(&out_, ",\"", std::string(count_name), "\":", count);
  out_ += "}}";
}

void TraceFormat::arrow(bool starts, std::uint64_t id, std::int64_t time) {
  begin(starts ? 's' : 'f', "message", "flow", Track::kMessages, time);
  absl::StrAppend(&out_, R"(,"id":"0x)", absl::Hex(id), starts ? "\"}" : R"(","bp":"e"})");
}

void TraceFormat::loss(std::uint64_t events, std::int64_t time) {
  begin('i', "events lost", "loss", Track::kMessages, time);
  absl::StrAppend(&out_, R"(,"s":"p","args":{"count":)", events, "}}");
}

}  // namespace farside::services
