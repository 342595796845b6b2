#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>

#include "common/time.hpp"

namespace farside::services {

/// Merges many streams of text into one, so that no line holds text from two of them. A line whose
/// end is slow to come is shown unfinished, and the other sources then wait a while for that end.
/// If they cannot wait for it, the line is later written again from its start.
class LineMerger {
 public:
  /// The age at which an unfinished line, such as a prompt or a progress bar, is shown.
  static constexpr Duration kShowAfter = std::chrono::milliseconds(100);
  /// The age from which another source's text may end it with a newline.
  static constexpr Duration kBreakAfter = std::chrono::seconds(1);
  /// Past this, a source's unfinished line or the waiting lines go out whatever their age.
  static constexpr std::size_t kMaxHeldBytes = 1024 * 1024;

  struct Source {
    /// Put before each line.
    std::string tag;
    /// The start of a line whose end has not come, and when its first byte came.
    std::string held;
    TimePoint held_since;
    /// What has been written of the present line, from its last carriage return on.
    std::string shown;
    /// How long `held` must be to be shown. It keeps the repeats of a long line linear in all.
    std::size_t show_from_bytes = 0;
    bool listed = false;
    /// Whether the merger has ended this source's present line for another source's text.
    bool broken = false;
  };

  /// These return the text to write now. A source must not move while the merger is in use.
  std::string add(Source& source, std::string_view text, TimePoint now);
  /// For a source that has ended.
  std::string flush(Source& source);
  /// Call it at `deadline()`, after adding all that the sources had written by `now`.
  std::string expire(TimePoint now);

  [[nodiscard]] TimePoint deadline() const;

 private:
  void unlist(Source& source);
  void restart_broken_line(Source& source, std::string_view& text);
  void release_lines(std::string& out);
  void show(Source& source, std::string& out);
  void break_line(std::string& out);

  /// The source whose line the output is in the middle of, and until when the others wait for it.
  Source* unfinished_ = nullptr;
  TimePoint unbroken_until_;
  /// Whole, tagged lines that wait for `unfinished_`.
  std::string waiting_lines_;
  /// The sources whose `held` is to be shown, oldest first.
  std::list<Source*> to_show_;
};

}  // namespace farside::services
