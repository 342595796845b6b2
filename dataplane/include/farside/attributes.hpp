#pragma once

#include <cstdint>
#include <farside/array.hpp>
#include <farside/segment.hpp>
#include <farside/team.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#pragma GCC visibility push(default)
namespace farside {

/// What an attribute is on: a team, a segment or an array. An array and its segment are one object.
class Object {
 public:
  Object(const Team& team) noexcept : key_(team.key()), is_team_(true) {}
  template <class T>
  Object(Segment<T> segment) noexcept : key_(segment.key()) {}
  template <class T>
  Object(const Array<T>& array) noexcept : key_(array.key()) {}

  [[nodiscard]] bool is_team() const noexcept { return is_team_; }
  /// The team itself, or the one that allocated the segment.
  [[nodiscard]] Team team() const;
  /// For a segment, `Segment<T>(key())` is its handle.
  [[nodiscard]] std::uint64_t key() const noexcept { return key_; }

  auto operator<=>(const Object&) const = default;

 private:
  std::uint64_t key_;
  bool is_team_ = false;
};

/// A key's callbacks, both optional. What they capture is the key's own state, which lives until
/// the key is freed and its last attribute has gone. They fail by throwing, and may call Farside.
template <class T>
struct AttributeCallbacks {
  /// Runs when the object is duplicated: the duplicate's value, or nothing to decline. Without it,
  /// attributes are not copied. If it fails on any rank, the copies made so far are deleted and the
  /// duplicate fails on all.
  std::function<std::optional<T>(Object original, const T& value)> on_copy = {};
  /// Runs when the attribute is replaced or erased, when its object is freed, and at `finish()`;
  /// for several, the newest first. If it fails the attribute still goes, the others' callbacks
  /// still run, and the call that caused it ends its work and then throws the first error.
  std::function<void(Object owner, T& value)> on_delete = {};
};

namespace detail {

using AttributeValue = std::shared_ptr<void>;

struct ErasedCallbacks {
  std::function<AttributeValue(Object, const void*)> on_copy;
  std::function<void(Object, void*)> on_delete;
};

std::uint64_t create_attribute_key(ErasedCallbacks callbacks);
void free_attribute_key(std::uint64_t key);
void set_attribute(std::uint64_t key, Object object, AttributeValue value);
void* find_attribute(std::uint64_t key, Object object);
bool erase_attribute(std::uint64_t key, Object object);

template <class T>
ErasedCallbacks erase_types(AttributeCallbacks<T> callbacks) {
  ErasedCallbacks erased;
  if (callbacks.on_copy) {
    erased.on_copy = [run = std::move(callbacks.on_copy)](Object original, const void* value) {
      std::optional<T> copy = run(original, *static_cast<const T*>(value));
      return copy ? std::make_shared<T>(*std::move(copy)) : AttributeValue();
    };
  }
  if (callbacks.on_delete) {
    erased.on_delete = [run = std::move(callbacks.on_delete)](Object owner, void* value) {
      run(owner, *static_cast<T*>(value));
    };
  }
  return erased;
}

}  // namespace detail

/// Names a value of type `T` that any object may carry at this rank; `Job::create_key` makes one.
/// The handle owns nothing and may be copied. No call here is collective. Each throws for a key or
/// an object that has been freed.
template <class T>
class AttributeKey {
 public:
  AttributeKey() = default;
  explicit AttributeKey(std::uint64_t key) noexcept : key_(key) {}

  /// Deletes the value that it replaces.
  void set(Object object, T value) const {
    detail::set_attribute(key_, object, std::make_shared<T>(std::move(value)));
  }
  /// Null if there is none. It is valid until the attribute is deleted. Allowed in a handler.
  [[nodiscard]] T* find(Object object) const {
    return static_cast<T*>(detail::find_attribute(key_, object));
  }
  /// False if there was none.
  bool erase(Object object) const { return detail::erase_attribute(key_, object); }

  /// Makes this handle and its copies stale. The key's attributes stay, with their callbacks.
  void free() const { detail::free_attribute_key(key_); }

 private:
  std::uint64_t key_ = 0;
};

}  // namespace farside
#pragma GCC visibility pop
