#pragma once

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/timestamp.pb.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace farside::services {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;

inline constexpr TimePoint kNever = TimePoint::max();

/// Longer timeouts are cut to this, so that adding one to a time cannot overflow.
inline constexpr std::chrono::hours kLongestTimeout{24 * 365};

/// Reads `500ms`, `2m`, `1h 30m`, or a bare number of seconds. Throws `Error` unless positive.
Duration parse_duration(std::string_view text);

using WallTime = std::chrono::system_clock::time_point;

/// Reads a long time such as `90d`, `2 weeks` or `12h`, which must have its unit. Throws `Error`.
Duration parse_age(std::string_view text);

enum class TimeZone { kLocal, kUtc };
/// Reads `2027-01-31`, `2027-01-31 14:05` or RFC 3339. Empty for anything else.
std::optional<WallTime> parse_date(std::string_view text, TimeZone zone);

/// `2027-01-31T14:05:00Z`, or for `kLocal` `2027-01-31 15:05:00`.
std::string format_date(WallTime time, TimeZone zone);

std::string format_duration(Duration duration);

/// For people: `250 ms`, `41 s`, `12 min` or `3 h 5 min`.
std::string format_roughly(Duration duration);

google::protobuf::Timestamp to_timestamp(WallTime time);
/// Clamps to the years from 1970 to 2200.
WallTime from_timestamp(const google::protobuf::Timestamp& time);

/// Both clamp to the range from zero to `kLongestTimeout`.
google::protobuf::Duration to_proto(Duration duration);
Duration from_proto(const google::protobuf::Duration& duration);

}  // namespace farside::services
