#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace farside::services {

/// Writes one rank's events in the Trace Event format, which Perfetto opens. The rank is a process,
/// with one thread for its waits and one for its messages. Each event begins with a comma. Names
/// must be `plain_text`, and times are nanoseconds from 0.
class TraceFormat {
 public:
  /// What comes before and after all ranks' events.
  static constexpr std::string_view kHead =
      R"({"displayTimeUnit":"ns","traceEvents":[)"
      "\n"
      R"({"ph":"M","name":"process_labels","pid":1,"args":{"labels":"Farside"}})";
  static constexpr std::string_view kTail = "\n]}\n";

  TraceFormat(std::string& out, int rank) : out_(out), process_(rank + 1) {}

  void name_rank(std::string_view host);
  void wait(std::string_view name, std::string_view cause, std::int64_t time, std::int64_t length);
  /// `count` is left out if it has no name.
  void message(std::string_view name, std::string_view category, std::int64_t time, int peer,
               std::string_view count_name = {}, std::uint64_t count = 0);
  /// One end of an arrow, at the `message` of this time.
  void arrow(bool starts, std::uint64_t id, std::int64_t time);
  void loss(std::uint64_t events, std::int64_t time);

 private:
  enum class Track { kWaits, kMessages };

  void begin(char phase, std::string_view name, std::string_view category, Track track,
             std::int64_t time);
  void add_text(std::string_view text);

  std::string& out_;
  /// The viewer takes 0 for the kernel's.
  int process_;
};

}  // namespace farside::services
