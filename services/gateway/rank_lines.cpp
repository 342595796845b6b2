#include "gateway/rank_lines.hpp"

#include <optional>

#include "base/failure.hpp"
#include "gateway/limits.hpp"

namespace farside::services {

void RankLines::use(detail::FunctionRef<void(GuestLine&)> action) {
  struct Turn {
    explicit Turn(RankLines& owner) : lines(owner) {
      std::unique_lock lock(lines.mutex_);
      if (!lines.returned_.wait_for(lock, GuestLine::kPatience,
                                    [&] { return lines.in_use_ < kMaxLinesToRank; })) {
        fail(ErrorCode::kUnreachable, "it has not answered other calls for ",
             GuestLine::kPatience.count(), " s");
      }
      ++lines.in_use_;
      if (lines.idle_.empty()) return;
      line = std::move(lines.idle_.back());
      lines.idle_.pop_back();
    }
    ~Turn() {
      const std::lock_guard lock(lines.mutex_);
      if (line) lines.idle_.push_back(std::move(*line));
      --lines.in_use_;
      lines.returned_.notify_one();
    }
    RankLines& lines;
    std::optional<GuestLine> line;
  } turn(*this);

  // Found out beforehand, since a write that has been sent cannot be sent again.
  if (!turn.line || !turn.line->usable()) turn.line.emplace(host_, port_);
  action(*turn.line);
}

}  // namespace farside::services
