#pragma once

#include <farside/accumulation.hpp>
#include <farside/detail/transfer.hpp>
#include <farside/layout.hpp>
#include <farside/transfers.hpp>

#pragma GCC visibility push(default)
namespace farside {

namespace detail {

inline void transfer_now(const Place& place, const Transfer& what, const Layout& layout) {
  core::transfer(place, what, layout, core::Completion::kBlocking).status.or_throw();
}

inline Strided contiguous(std::uint64_t count) noexcept { return Strided{{count, 1, 1}}; }

}  // namespace detail

/// The calls of `Job` for strided and vector puts and gets, and for accumulates. Each completes as
/// its namesake in `Transfers` does, an accumulate as a put and a get-accumulate as a get, and the
/// target takes no part. The whole layout is checked against the segment and the buffer before a
/// byte moves.
///
/// Elements are handled in the layout's order, so where targets overlap the last put wins and
/// accumulates add up. Where a local buffer overlaps the target, everything is read before anything
/// is written.
///
/// Accumulates are atomic against each other and against the atomics, element by element, from any
/// host. They are not atomic against puts or gets. Their target need not be aligned.
class LayoutTransfers {
  template <class T>
  using How = Accumulation<std::type_identity_t<T>>;

 public:
  template <class T>
  void put(GlobalPtr<T> to, Source<T> from, const Layout& layout) const {
    detail::transfer_now(to.place(), detail::put_of(from), layout);
  }
  template <class T>
  Request put_async(GlobalPtr<T> to, Source<T> from, const Layout& layout) const {
    return start(to, detail::put_of(from), layout);
  }

  template <class T>
  void get(GlobalPtr<T> from, Destination<T> to, const Layout& layout) const {
    detail::transfer_now(from.place(), detail::get_of(to), layout);
  }
  template <class T>
  Request get_async(GlobalPtr<T> from, Destination<T> to, const Layout& layout) const {
    return start(from, detail::get_of(to), layout);
  }

  template <Number T>
  void accumulate(GlobalPtr<T> to, Source<T> from, const Layout& layout,
                  const How<T>& how = {}) const {
    detail::transfer_now(to.place(), detail::accumulate_of(from, how), layout);
  }
  template <Number T>
  void accumulate(GlobalPtr<T> to, Source<T> from, const How<T>& how = {}) const {
    accumulate(to, from, detail::contiguous(from.size()), how);
  }
  template <Number T>
  Request accumulate_async(GlobalPtr<T> to, Source<T> from, const Layout& layout,
                           const How<T>& how = {}) const {
    return start(to, detail::accumulate_of(from, how), layout);
  }
  template <Number T>
  Request accumulate_async(GlobalPtr<T> to, Source<T> from, const How<T>& how = {}) const {
    return accumulate_async(to, from, detail::contiguous(from.size()), how);
  }

  /// Accumulates, and stores what each element held just before in `earlier`, which is laid out as
  /// `from` is and must not overlap it.
  template <Number T>
  void get_accumulate(GlobalPtr<T> to, Source<T> from, Destination<T> earlier, const Layout& layout,
                      const How<T>& how = {}) const {
    detail::transfer_now(to.place(), detail::get_accumulate_of(from, earlier, how), layout);
  }
  template <Number T>
  void get_accumulate(GlobalPtr<T> to, Source<T> from, Destination<T> earlier,
                      const How<T>& how = {}) const {
    get_accumulate(to, from, earlier, detail::contiguous(from.size()), how);
  }
  template <Number T>
  Request get_accumulate_async(GlobalPtr<T> to, Source<T> from, Destination<T> earlier,
                               const Layout& layout, const How<T>& how = {}) const {
    return start(to, detail::get_accumulate_of(from, earlier, how), layout);
  }
  template <Number T>
  Request get_accumulate_async(GlobalPtr<T> to, Source<T> from, Destination<T> earlier,
                               const How<T>& how = {}) const {
    return get_accumulate_async(to, from, earlier, detail::contiguous(from.size()), how);
  }

 protected:
  LayoutTransfers() = default;

 private:
  template <class T>
  static Request start(GlobalPtr<T> target, const detail::Transfer& what, const Layout& layout) {
    return core::transfer(target.place(), what, layout, core::Completion::kRequest).or_throw();
  }
};

}  // namespace farside
#pragma GCC visibility pop
