#pragma once

#include <cstdint>
#include <farside/array.hpp>
#include <farside/detail/element_type.hpp>
#include <farside/packet.hpp>
#include <farside/segment.hpp>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

/// What a gateway's clients may do with exposed memory.
enum class GuestAccess { kReadOnly, kReadWrite };

/// The `sender()` of a tagged message that has come through a gateway. It is not -1, so that a
/// receive from `rank() - 1` on rank 0 is refused and does not wait for a guest.
inline constexpr int kGuest = -1'000'000'000;

namespace detail {
/// `distribution` is null for a segment.
void expose(std::string_view name, std::uint64_t segment, const Distribution* distribution,
            Element element, GuestAccess access, std::string_view descr);
}  // namespace detail

/// The calls of `Job` that open it to a gateway's clients, its guests. The job makes no call to
/// serve them, and nothing that they do can block or fail it.
class Exposing {
 public:
  /// Collective over the array's team: guests can reach it by `name` from the return on, until it
  /// is withdrawn or freed. It waits for the control service.
  ///
  /// `descr` tells guests a struct's fields, as a .npy file's header does:
  /// `[('x', '<f8'), ('id', '<i4'), ('', '|V4')]`. Without it they see the struct as bytes.
  template <class T>
  void expose(std::string_view name, const Array<T>& array,
              GuestAccess access = GuestAccess::kReadOnly, std::string_view descr = {}) const {
    static_assert(sizeof(T) <= detail::kMaxElementBytes, "an exposed element has at most 64 KiB");
    detail::expose(name, array.key(), &array.distribution(), detail::element_of<T>(), access,
                   descr);
  }
  template <class T>
  void expose(std::string_view name, const Segment<T>& segment,
              GuestAccess access = GuestAccess::kReadOnly, std::string_view descr = {}) const {
    static_assert(sizeof(T) <= detail::kMaxElementBytes, "an exposed element has at most 64 KiB");
    detail::expose(name, segment.key(), nullptr, detail::element_of<T>(), access, descr);
  }

  /// Collective over the team that has exposed `name`. From the return on no guest changes that
  /// memory, or begins to read it. It waits for neither a guest nor the control service.
  void withdraw(std::string_view name) const;

  /// Collective, and once for a job: guests may send its ranks tagged messages with these opcodes,
  /// at most 64, whose sender is `kGuest`. It waits for the control service.
  void accept_guest_messages(const std::vector<Opcode>& opcodes) const;

 protected:
  Exposing() = default;
};

}  // namespace farside
#pragma GCC visibility pop
