#include "team/attribute_table.hpp"

#include <algorithm>
#include <utility>

#include "base/failure.hpp"

namespace farside {

std::uint64_t AttributeTable::create_key(detail::ErasedCallbacks callbacks) {
  auto shared = std::make_shared<const detail::ErasedCallbacks>(std::move(callbacks));
  const std::lock_guard lock(mutex_);
  keys_.emplace(++keys_made_, std::move(shared));
  return keys_made_;
}

void AttributeTable::free_key(std::uint64_t key) {
  // The key's state may end with this, and its destructor must not run under the lock.
  Callbacks last;
  const std::lock_guard lock(mutex_);
  last = callbacks_of(key);
  keys_.erase(key);
}

void AttributeTable::set(std::uint64_t key, Object object, detail::AttributeValue value) {
  std::unique_lock lock(mutex_);
  const Callbacks& callbacks = callbacks_of(key);
  const std::optional<Attribute> replaced = store({{object, key}, callbacks, std::move(value)});
  lock.unlock();
  if (replaced) run_delete(*replaced);
}

void* AttributeTable::find(std::uint64_t key, Object object) const {
  const std::lock_guard lock(mutex_);
  static_cast<void>(callbacks_of(key));
  const auto age = ages_.find({object, key});
  return age == ages_.end() ? nullptr : by_age_.at(age->second).value.get();
}

bool AttributeTable::erase(std::uint64_t key, Object object) {
  std::unique_lock lock(mutex_);
  static_cast<void>(callbacks_of(key));
  const std::optional<Attribute> removed = remove({object, key});
  lock.unlock();
  if (removed) run_delete(*removed);
  return removed.has_value();
}

std::exception_ptr AttributeTable::copy_all(Object original, Object duplicate) {
  try {
    for (const std::uint64_t age : ages_of(original)) {
      std::unique_lock lock(mutex_);
      const auto found = by_age_.find(age);
      if (found == by_age_.end() || !found->second.callbacks->on_copy) continue;
      const Attribute attribute = found->second;
      lock.unlock();
      if (auto copy = attribute.callbacks->on_copy(original, attribute.value.get())) {
        const std::lock_guard again(mutex_);
        store({{duplicate, attribute.name.second}, attribute.callbacks, std::move(copy)});
      }
    }
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

std::exception_ptr AttributeTable::delete_all(std::optional<Object> object) {
  std::exception_ptr first_error;
  // Again and again, since a callback may set another.
  for (auto ages = ages_of(object); !ages.empty(); ages = ages_of(object)) {
    for (auto age = ages.rbegin(); age != ages.rend(); ++age) {
      std::unique_lock lock(mutex_);
      const auto found = by_age_.find(*age);
      if (found == by_age_.end()) continue;
      const std::optional<Attribute> removed = remove(Name(found->second.name));
      lock.unlock();
      try {
        run_delete(*removed);
      } catch (...) {
        if (!first_error) first_error = std::current_exception();
      }
    }
  }
  return first_error;
}

const AttributeTable::Callbacks& AttributeTable::callbacks_of(std::uint64_t key) const {
  const auto found = keys_.find(key);
  if (found != keys_.end()) return found->second;
  fail(ErrorCode::kStaleHandle, key == 0 ? "an AttributeKey that did not come from create_key"
                                         : concat("attribute key ", key, " has been freed"));
}

std::optional<AttributeTable::Attribute> AttributeTable::store(Attribute attribute) {
  std::optional<Attribute> replaced = remove(attribute.name);
  ages_.emplace(attribute.name, ++attributes_made_);
  by_age_.emplace(attributes_made_, std::move(attribute));
  return replaced;
}

std::optional<AttributeTable::Attribute> AttributeTable::remove(const Name& name) {
  const auto age = ages_.extract(name);
  if (age.empty()) return std::nullopt;
  return std::move(by_age_.extract(age.mapped()).mapped());
}

std::vector<std::uint64_t> AttributeTable::ages_of(std::optional<Object> object) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::uint64_t> ages;
  for (auto at = object ? ages_.lower_bound({*object, 0}) : ages_.begin();
       at != ages_.end() && (!object || at->first.first == *object); ++at) {
    ages.push_back(at->second);
  }
  std::sort(ages.begin(), ages.end());
  return ages;
}

void AttributeTable::run_delete(const Attribute& attribute) {
  if (attribute.callbacks->on_delete) {
    attribute.callbacks->on_delete(attribute.name.first, attribute.value.get());
  }
}

}  // namespace farside
