#include "session/connection_limit.hpp"

#include <algorithm>
#include <tuple>

#include "session/session.hpp"

namespace farside {

bool ConnectionLimit::is_under(std::size_t bound, std::size_t others) {
  std::erase_if(dialling_, [](const Session* session) { return !session->is_dialling(); });
  const auto fits = [&] { return linked_.size() + dialling_.size() + others < bound; };
  if (fits()) return true;
  std::erase_if(linked_, [](const Session* session) { return !session->has_socket(); });
  return fits();
}

Session* ConnectionLimit::best_to_close(std::uint64_t now, bool any) const {
  const auto cost = [now](const Session* session) {
    const bool settled = session->is_settled();
    const bool is_young = !settled && session->linked_at() + kTurnNs > now;
    return std::tuple(is_young, !settled, settled ? session->last_use() : session->linked_at());
  };
  if (linked_.empty()) return nullptr;
  Session* best = std::ranges::min(linked_, {}, cost);
  return any || !std::get<0>(cost(best)) ? best : nullptr;
}

void ConnectionLimit::close(Session& session) {
  closed_ = true;
  std::erase(linked_, &session);
  session.rest();
}

bool ConnectionLimit::may_dial(const Session& session, std::size_t others, std::uint64_t now) {
  return (session.is_retrying() ? retries_ : first_tries_).empty() &&
         make_room_to_dial(session.is_retrying(), others, now);
}

void ConnectionLimit::wait(Session& session) {
  (session.is_retrying() ? retries_ : first_tries_).push_back(&session);
}

bool ConnectionLimit::make_room_to_dial(bool is_retry, std::size_t others, std::uint64_t now) {
  const bool has_room = is_under(most_, others);
  const std::size_t alike = std::ranges::count(dialling_, is_retry, &Session::is_retrying);
  if (dialling_.size() >= most_ / 2 || alike >= std::min(is_retry ? most_ / 4 : most_, kMaxDials)) {
    return false;
  }
  if (has_room) return true;
  Session* victim = best_to_close(now, false);
  if (victim != nullptr) close(*victim);
  return victim != nullptr;
}

void ConnectionLimit::serve_waiting(std::size_t others, std::uint64_t now) {
  for (const bool is_retry : {true, false}) {
    std::deque<Session*>& queue = is_retry ? retries_ : first_tries_;
    while (!queue.empty() &&
           (!queue.front()->needs_turn() || make_room_to_dial(is_retry, others, now))) {
      Session& next = *queue.front();
      queue.pop_front();
      next.take_turn();
    }
  }
}

bool ConnectionLimit::may_accept(std::size_t others, std::uint64_t now) {
  return is_under(most_, others) || linked_.empty() || best_to_close(now, false) != nullptr;
}

bool ConnectionLimit::enforce(std::size_t others, std::uint64_t now) {
  while (!is_under(most_ + 1, others)) {
    Session* victim = best_to_close(now, true);
    if (victim == nullptr) return false;
    close(*victim);
  }
  return true;
}

void ConnectionLimit::note_dial(Session& session) {
  if (std::ranges::count(dialling_, &session) == 0) dialling_.push_back(&session);
}

void ConnectionLimit::note_link(Session& session) {
  if (std::ranges::count(linked_, &session) == 0) linked_.push_back(&session);
}

void ConnectionLimit::forget(const Session& session) {
  std::erase(dialling_, &session);
  std::erase(linked_, &session);
  std::erase(first_tries_, &session);
  std::erase(retries_, &session);
}

bool ConnectionLimit::take_closed() noexcept { return std::exchange(closed_, false); }

}  // namespace farside
