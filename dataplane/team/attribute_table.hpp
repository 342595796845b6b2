#pragma once

#include <cstdint>
#include <exception>
#include <farside/attributes.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace farside {

/// This rank's attribute keys and attributes. No lock is held, and no iterator kept, while a
/// callback runs, so callbacks may come back here. Its callers check that objects are live.
class AttributeTable {
 public:
  std::uint64_t create_key(detail::ErasedCallbacks callbacks);
  void free_key(std::uint64_t key);

  void set(std::uint64_t key, Object object, detail::AttributeValue value);
  [[nodiscard]] void* find(std::uint64_t key, Object object) const;
  bool erase(std::uint64_t key, Object object);

  /// These run all that they must, and return the first error. Copying stops at its first.
  [[nodiscard]] std::exception_ptr copy_all(Object original, Object duplicate);
  /// With no object, those of all.
  [[nodiscard]] std::exception_ptr delete_all(std::optional<Object> object);

 private:
  using Callbacks = std::shared_ptr<const detail::ErasedCallbacks>;
  using Name = std::pair<Object, std::uint64_t>;

  struct Attribute {
    Name name;
    /// Keeps a freed key's state alive.
    Callbacks callbacks;
    detail::AttributeValue value;
  };

  /// These need the lock. `store` returns the attribute that it replaces.
  [[nodiscard]] const Callbacks& callbacks_of(std::uint64_t key) const;
  std::optional<Attribute> store(Attribute attribute);
  std::optional<Attribute> remove(const Name& name);

  /// The ages of an object's attributes, or of all, the oldest first.
  [[nodiscard]] std::vector<std::uint64_t> ages_of(std::optional<Object> object) const;
  static void run_delete(const Attribute& attribute);

  mutable std::mutex mutex_;
  std::map<std::uint64_t, Callbacks> keys_;
  std::uint64_t keys_made_ = 0;
  std::map<std::uint64_t, Attribute> by_age_;
  std::map<Name, std::uint64_t> ages_;
  std::uint64_t attributes_made_ = 0;
};

}  // namespace farside
