#include "common/time.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "base/failure.hpp"

namespace farside::services {
namespace {

Duration bounded(absl::Duration duration) {
  return absl::ToChronoNanoseconds(
      std::clamp(duration, absl::ZeroDuration(), absl::FromChrono(kLongestTimeout)));
}

}  // namespace

Duration parse_duration(std::string_view text) {
  // The longest match counts.
  const std::string plain =
      absl::StrReplaceAll(absl::AsciiStrToLower(std::string(trim(text))), {{" ", ""},
                                                                           {"sec", "s"},
                                                                           {"secs", "s"},
                                                                           {"second", "s"},
                                                                           {"seconds", "s"},
                                                                           {"min", "m"},
                                                                           {"mins", "m"},
                                                                           {"minute", "m"},
                                                                           {"minutes", "m"},
                                                                           {"hour", "h"},
                                                                           {"hours", "h"}});
  absl::Duration duration;
  const bool valid = absl::ParseDuration(plain, &duration) ||
                     (!plain.empty() && absl::ascii_isdigit(plain.back()) &&
                      absl::ParseDuration(plain + "s", &duration));
  if (!valid || duration <= absl::ZeroDuration()) {
    fail(ErrorCode::kInvalidArgument, "'", printable(text),
         "' is not a positive duration such as 500ms, 30s or 2m");
  }
  return bounded(duration);
}

std::string format_duration(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

std::string format_roughly(Duration duration) {
  using namespace std::chrono_literals;
  if (duration < 1s) return concat(duration / 1ms, " ms");
  if (duration < 10min) return concat(duration / 1s, " s");
  if (duration < 1h) return concat(duration / 1min, " min");
  return concat(duration / 1h, " h ", duration % 1h / 1min, " min");
}

google::protobuf::Timestamp to_timestamp(std::chrono::system_clock::time_point time) {
  return google::protobuf::util::TimeUtil::NanosecondsToTimestamp(
      std::chrono::nanoseconds(time.time_since_epoch()).count());
}

google::protobuf::Duration to_proto(Duration duration) {
  return google::protobuf::util::TimeUtil::NanosecondsToDuration(
      bounded(absl::FromChrono(duration)).count());
}

Duration from_proto(const google::protobuf::Duration& duration) {
  return bounded(absl::Seconds(duration.seconds()) + absl::Nanoseconds(duration.nanos()));
}

}  // namespace farside::services
