#include "control/archive.hpp"

#include <limits>

namespace farside::services {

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

}  // namespace farside::services
