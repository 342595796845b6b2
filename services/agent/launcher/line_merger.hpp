#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace farside::services {

/// Merges many streams of text into one, so that no line holds text from two of them.
class LineMerger {
 public:
  /// A longer line goes out in pieces, between which another source's line can break it.
  static constexpr std::size_t kMaxHeldBytes = 1024 * 1024;

  struct Source {
    /// Put before each line.
    std::string tag;
    /// The start of a line whose end has not come.
    std::string held;
  };

  /// Both return the text to write now. A source must not move while the merger is in use.
  std::string add(Source& source, std::string_view text);
  std::string flush(Source& source);

 private:
  void emit(const Source& source, std::string_view text, std::string& out);

  /// The source whose line the output is in the middle of.
  const Source* unfinished_ = nullptr;
};

}  // namespace farside::services
