#include "control/archive.hpp"

#include <limits>

namespace farside::services {

bool belongs_to(const v1::Registration& agent, std::uint64_t number,
                const google::protobuf::Timestamp& start_time) {
  if (!agent.has_start_time()) return agent.attempt() == number;
  return agent.start_time().seconds() == start_time.seconds() &&
         agent.start_time().nanos() == start_time.nanos();
}

void Archive::add(Record record) {
  erase(record.job().name(), record.job().attempt());
  numbers_[{record.job().name(), record.job().attempt()}] = ++added_;
  records_[added_] = std::move(record);
  if (records_.size() <= capacity_) return;
  const v1::Job& oldest = records_.rbegin()->second.job();
  erase(oldest.name(), oldest.attempt());
}

void Archive::erase(const std::string& name, std::uint64_t attempt) {
  if (const auto entry = numbers_.extract({name, attempt})) records_.erase(entry.mapped());
}

const Record* Archive::find(const std::string& name, std::uint64_t attempt) const {
  auto entry = numbers_.upper_bound(
      {name, attempt == 0 ? std::numeric_limits<std::uint64_t>::max() : attempt});
  if (entry == numbers_.begin()) return nullptr;
  --entry;
  if (entry->first.first != name || (attempt != 0 && entry->first.second != attempt))
    return nullptr;
  return &records_.at(entry->second);
}

const Record* Archive::find(const v1::Registration& agent) const {
  if (agent.attempt() == 0) return nullptr;
  // An attempt's number can only have grown.
  for (auto entry = numbers_.lower_bound({agent.job(), agent.attempt()});
       entry != numbers_.end() && entry->first.first == agent.job(); ++entry) {
    const Record& record = records_.at(entry->second);
    if (belongs_to(agent, record.job().attempt(), record.job().start_time())) return &record;
  }
  return nullptr;
}

}  // namespace farside::services
