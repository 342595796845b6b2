#include "agent/launcher/line_merger.hpp"

namespace farside::services {

std::string LineMerger::add(Source& source, std::string_view text) {
  std::string out;
  if (const std::size_t last = text.rfind('\n'); last != std::string_view::npos) {
    out = flush(source);
    emit(source, text.substr(0, last + 1), out);
    text.remove_prefix(last + 1);
  }
  source.held += text;
  if (source.held.size() > kMaxHeldBytes) out += flush(source);
  return out;
}

std::string LineMerger::flush(Source& source) {
  std::string out;
  emit(source, source.held, out);
  std::string().swap(source.held);
  return out;
}

void LineMerger::emit(const Source& source, std::string_view text, std::string& out) {
  while (!text.empty()) {
    if (unfinished_ != &source) {
      if (unfinished_ != nullptr) out += '\n';
      out += source.tag;
    }
    const std::size_t end = source.tag.empty() ? std::string_view::npos : text.find('\n');
    const std::string_view piece = end == std::string_view::npos ? text : text.substr(0, end + 1);
    out += piece;
    unfinished_ = piece.ends_with('\n') ? nullptr : &source;
    text.remove_prefix(piece.size());
  }
}

}  // namespace farside::services
