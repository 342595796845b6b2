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
  const std::string plain =
      absl::StrReplaceAll(absl::AsciiStrToLower(std::string(trim(text))), {{" ", ""}});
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

google::protobuf::Duration to_proto(Duration duration) {
  return google::protobuf::util::TimeUtil::NanosecondsToDuration(
      bounded(absl::FromChrono(duration)).count());
}

Duration from_proto(const google::protobuf::Duration& duration) {
  return bounded(absl::Seconds(duration.seconds()) + absl::Nanoseconds(duration.nanos()));
}

}  // namespace farside::services
