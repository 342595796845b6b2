#include "agent/address_directory.hpp"

#include <bit>

#include "common/located.hpp"

namespace farside::services {

void AddressDirectory::find(int asker, int rank) {
  if (rank < 0 || rank >= parts_.hosts.size()) return;
  if (const auto known = parts_.entries.find(rank); known != parts_.entries.end()) {
    return answer(asker, rank, known->second);
  }
  const auto [question, fresh] = open_.try_emplace(rank);
  auto& askers = question->second.askers;
  if (std::ranges::count(askers, asker) == 0) askers.push_back(asker);
  if (!fresh) return;
  (asker >= 0 ? for_service_ : for_agents_).push_back(rank);
  if (!send_timer_.pending()) send_timer_.start({}, [this] { send(); });
  if (!retry_timer_.pending()) retry_timer_.start(kPatience, [this] { retry(); });
}

void AddressDirectory::answer(Asker asker, int rank, std::string_view entry) {
  if (asker >= 0) return parts_.tell(asker, rank, entry);
  add_entry(answers_[asker], rank, entry);
  if (answers_[asker].ranks_size() == kMostLocated) return send();
  if (!send_timer_.pending()) send_timer_.start({}, [this] { send(); });
}

void AddressDirectory::receive(const v1::Located& located) {
  for_each_entry(located, [this](int rank, std::string_view entry) {
    const auto question = open_.extract(rank);
    if (question.empty()) return;
    for (const Asker asker : question.mapped().askers) answer(asker, rank, entry);
  });
  if (!open_.empty()) return;
  open_.rehash(0);
  retry_timer_.cancel();
}

PeerLink::Handlers AddressDirectory::accept(std::unique_ptr<PeerLink> link) {
  const Asker caller = --last_caller_;
  callers_[caller] = std::move(link);
  return {.receive =
              [this, caller](const v1::Beat& beat) {
                for (const int rank : beat.locate().ranks()) find(caller, rank);
              },
          .closed = [this, caller](const absl::Status& /*status*/) { callers_.erase(caller); }};
}

void AddressDirectory::send() {
  for (auto& [asker, located] : std::exchange(answers_, {})) {
    auto beat = std::make_shared<v1::Beat>();
    *beat->mutable_located() = std::move(located);
    if (const auto caller = callers_.find(asker); caller != callers_.end()) {
      caller->second->send(std::move(beat));
    }
  }
  while (!for_service_.empty()) {
    const auto first =
        for_service_.end() - std::min<std::ptrdiff_t>(std::ssize(for_service_), kMostLocated);
    v1::Locate question;
    question.mutable_ranks()->Assign(first, for_service_.end());
    if (!parts_.ask_service(question))
      for_agents_.insert(for_agents_.end(), first, for_service_.end());
    for_service_.erase(first, for_service_.end());
  }
  ask_agents(std::exchange(for_agents_, {}));
}

void AddressDirectory::retry() {
  std::vector<int> late;
  bool overdue = false;
  for (auto& [rank, question] : open_) {
    // Ever more rarely, so that a slow job is not made slower.
    if (++question.age < 2 || !(std::has_single_bit(0U + question.age) || question.age % 16 == 0)) {
      continue;
    }
    late.push_back(rank);
    overdue |= question.age >= 8;
  }
  // A connection may have fallen silent.
  if (overdue) std::ranges::fill(shortcuts_, nullptr);
  ask_agents(late);
  if (!open_.empty()) retry_timer_.start(kPatience, [this] { retry(); });
}

void AddressDirectory::ask_agents(const std::vector<int>& ranks) {
  const int hosts = parts_.hosts.node_count();
  std::map<std::size_t, v1::Beat> questions;
  for (const int rank : ranks) {
    const unsigned ahead = (parts_.hosts.node_of(rank) - parts_.host + hosts) % hosts;
    questions[std::bit_width(ahead) - 1].mutable_locate()->add_ranks(rank);
  }
  for (auto& [step, question] : questions) {
    if (step >= shortcuts_.size()) continue;
    std::unique_ptr<PeerLink>& link = shortcuts_[step];
    if (!link) {
      link =
          parts_.call_agent(parts_.shortcuts[step],
                            {.receive = [this](const v1::Beat& beat) { receive(beat.located()); },
                             .closed = [&link](const absl::Status& /*status*/) { link.reset(); }});
    }
    if (link) link->send(std::make_shared<v1::Beat>(std::move(question)));
  }
}

}  // namespace farside::services
