#include "common/time.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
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

/// In the form that Abseil reads, but with `d` and `w`.
std::string with_short_units(std::string_view text) {
  // The longest match counts.
  return absl::StrReplaceAll(absl::AsciiStrToLower(std::string(trim(text))), {{" ", ""},
                                                                              {"sec", "s"},
                                                                              {"secs", "s"},
                                                                              {"second", "s"},
                                                                              {"seconds", "s"},
                                                                              {"min", "m"},
                                                                              {"mins", "m"},
                                                                              {"minute", "m"},
                                                                              {"minutes", "m"},
                                                                              {"hour", "h"},
                                                                              {"hours", "h"},
                                                                              {"day", "d"},
                                                                              {"days", "d"},
                                                                              {"week", "w"},
                                                                              {"weeks", "w"}});
}

absl::TimeZone zone_of(TimeZone zone) {
  return zone == TimeZone::kUtc ? absl::UTCTimeZone() : absl::LocalTimeZone();
}

WallTime within_range(absl::Time time) {
  const absl::Time last = absl::FromCivil(absl::CivilYear(2200), absl::UTCTimeZone());
  return absl::ToChronoTime(std::clamp(time, absl::UnixEpoch(), last));
}

}  // namespace

Duration parse_age(std::string_view text) {
  std::string plain = with_short_units(text);
  const int hours = plain.ends_with('w') ? 7 * 24 : plain.ends_with('d') ? 24 : 1;
  if (hours != 1) plain.back() = 'h';
  absl::Duration age;
  // `6m` may be meant as months, and `1h2d` would be multiplied whole.
  const bool is_clear = !absl::EndsWithIgnoreCase(std::string(trim(text)), "m") &&
                        (hours == 1 || std::ranges::count_if(plain, absl::ascii_isalpha) == 1);
  if (!is_clear || !absl::ParseDuration(plain, &age) || age <= absl::ZeroDuration()) {
    fail(ErrorCode::kInvalidArgument, "'", printable(text),
         "' is not a time such as 30min, 12h, 90d or 2w");
  }
  return absl::ToChronoNanoseconds(std::min(age * hours, absl::Hours(24 * 365 * 50)));
}

std::optional<WallTime> parse_date(std::string_view text, TimeZone zone) {
  std::string plain = absl::AsciiStrToUpper(std::string(trim(text)));
  // Abseil reads 27-01-31 as a day in the first century.
  if (plain.find('-') != 4) return std::nullopt;
  std::ranges::replace(plain, ' ', 'T');
  for (const char* format : {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M%Ez",
                             "%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%dT%H:%M:%E*S%Ez"}) {
    absl::Time time;
    if (absl::ParseTime(format, plain, zone_of(zone), &time, nullptr)) return within_range(time);
  }
  return std::nullopt;
}

std::string format_date(WallTime time, TimeZone zone) {
  return absl::FormatTime(zone == TimeZone::kUtc ? "%Y-%m-%dT%H:%M:%SZ" : "%Y-%m-%d %H:%M:%S",
                          absl::FromChrono(time), zone_of(zone));
}

WallTime from_timestamp(const google::protobuf::Timestamp& time) {
  return within_range(absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos()));
}

Duration parse_duration(std::string_view text) {
  const std::string plain = with_short_units(text);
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

google::protobuf::Timestamp to_timestamp(WallTime time) {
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
