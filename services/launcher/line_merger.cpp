#include "launcher/line_merger.hpp"

#include <algorithm>
#include <utility>

namespace farside::services {
namespace {

/// Stdio writes a full buffer to a pipe in multiples of this.
constexpr std::size_t kStdioBlockBytes = 4096;

/// Removes and returns `text` up to and with its first newline, or all of it.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

void note_shown(LineMerger::Source& source, std::string_view text) {
  const std::size_t redraw = text.rfind('\r');
  if (redraw != std::string_view::npos) source.shown.clear();
  source.shown += text.substr(redraw == std::string_view::npos ? 0 : redraw);
  if (text.ends_with('\n') || source.shown.size() > LineMerger::kMaxHeldBytes) source.shown = {};
}

}  // namespace

void LineMerger::restart_broken_line(Source& source, std::string_view& text) {
  constexpr std::size_t kShortLineBytes = 256;
  std::string start = std::exchange(source.shown, {});
  if (text.starts_with('\n')) return text.remove_prefix(1);
  if (text.starts_with('\r')) return;
  source.show_from_bytes = start.size() > kShortLineBytes ? 2 * start.size() : 0;
  source.held = std::move(start);
}

void LineMerger::unlist(Source& source) {
  if (std::exchange(source.listed, false)) to_show_.remove(&source);
  source.show_from_bytes = 0;
}

std::string LineMerger::add(Source& source, std::string_view text, TimePoint now) {
  // A line that a full buffer has cut is no prompt, and its end comes with the next buffer.
  const bool cut_by_stdio =
      text.size() % kStdioBlockBytes == 0 && text.find('\n') != std::string_view::npos;
  std::string out;
  if (std::exchange(source.broken, false)) restart_broken_line(source, text);
  if (unfinished_ == &source) {
    out = take_line(text);
    note_shown(source, out);
    if (out.ends_with('\n')) unfinished_ = nullptr;
  }

  if (const std::size_t last = text.rfind('\n'); last != std::string_view::npos) {
    unlist(source);
    for (std::string_view lines = text.substr(0, last + 1); !lines.empty();) {
      waiting_lines_ += source.tag;
      waiting_lines_ += std::exchange(source.held, {});
      waiting_lines_ += source.tag.empty() ? std::exchange(lines, {}) : take_line(lines);
    }
    text.remove_prefix(last + 1);
  }
  if (unfinished_ == nullptr || waiting_lines_.size() > kMaxHeldBytes) release_lines(out);

  source.held += text;
  if (!text.empty() && !source.listed && !cut_by_stdio &&
      source.held.size() >= source.show_from_bytes) {
    source.listed = true;
    source.held_since = now;
    to_show_.push_back(&source);
  }
  if (source.held.size() > kMaxHeldBytes) show(source, out);
  return out;
}

std::string LineMerger::flush(Source& source) {
  std::string out;
  if (!source.held.empty()) show(source, out);
  if (unfinished_ == &source) unbroken_until_ = {};
  return out;
}

std::string LineMerger::expire(TimePoint now) {
  std::string out;
  while (deadline() <= now) {
    waiting_lines_.empty() ? show(*to_show_.front(), out) : release_lines(out);
  }
  return out;
}

TimePoint LineMerger::deadline() const {
  const TimePoint free = unfinished_ != nullptr ? unbroken_until_ : TimePoint();
  if (!waiting_lines_.empty()) return free;
  return to_show_.empty() ? kNever : std::max(free, to_show_.front()->held_since + kShowAfter);
}

void LineMerger::release_lines(std::string& out) {
  if (waiting_lines_.empty()) return;
  break_line(out);
  out += std::exchange(waiting_lines_, {});
}

void LineMerger::show(Source& source, std::string& out) {
  release_lines(out);
  break_line(out);
  unlist(source);
  note_shown(source, source.held);
  unfinished_ = &source;
  // A line with a carriage return is drawn again and again, so nothing waits for its end.
  const bool redrawn = source.held.find('\r') != std::string::npos;
  unbroken_until_ = redrawn ? TimePoint() : source.held_since + kBreakAfter;
  out += source.tag;
  out += std::exchange(source.held, {});
}

void LineMerger::break_line(std::string& out) {
  if (unfinished_ == nullptr) return;
  std::exchange(unfinished_, nullptr)->broken = true;
  out += '\n';
}

}  // namespace farside::services
