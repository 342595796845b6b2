#pragma once

#include <cstdint>
#include <farside/array.hpp>
#include <farside/segment.hpp>
#include <farside/team.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

/// An array or a segment, as a `Checkpoint` takes it. A segment counts as an array of one
/// dimension: its parts, end to end in the order of the team's ranks.
struct Checkpointed {
  template <class T>
  Checkpointed(const Array<T>& array)
      : Checkpointed(array.key(), detail::element_of<T>(), array.handle().distribution) {}
  template <class T>
  Checkpointed(Segment<T> segment)
      : Checkpointed(segment.key(), detail::element_of<T>(), nullptr) {}
  Checkpointed(std::uint64_t its_key, detail::Element its_element,
               std::shared_ptr<const Distribution> its_distribution)
      : key(its_key), element(its_element), distribution(std::move(its_distribution)) {}

  std::uint64_t key;
  detail::Element element;
  /// Null for a segment.
  std::shared_ptr<const Distribution> distribution;
};

struct CheckpointOptions {
  /// How many other hosts keep each block, as far as the team has them: from 1 to 8.
  int copies = 1;
  /// In place of memory, a file that all ranks reach under this path.
  std::string file = {};
};

/// What a checkpoint holds.
struct CheckpointContents {
  std::uint64_t label = 0;
  /// In the order in which they were saved.
  std::vector<Index> shapes;
};

/// The last saved state of some arrays and segments. Every rank has one object for it, which holds
/// that rank's copies, and so must outlive the teams that save and restore it, until `finish()` or
/// a collective call after the last `restore`. One thread at a time may use it.
///
/// Each call is collective over one team, which has allocated all the arguments. It throws on all
/// members, but for a loss, which may come when some have returned.
class Checkpoint {
 public:
  explicit Checkpoint(const CheckpointOptions& options = {});
  Checkpoint(Checkpoint&&) noexcept;
  Checkpoint& operator=(Checkpoint&&) noexcept;
  ~Checkpoint();

  /// Saves what all earlier writes have left, with a number of the program's, such as its step. If
  /// it throws, `restore` gives either this or the last one, whole.
  void save(const std::vector<Checkpointed>& data, std::uint64_t label = 0);

  /// Fills `data`, which has the saved shapes and types, with any team and distribution, and
  /// returns the label. It is empty if nothing was saved. If part of the last checkpoint is gone it
  /// throws `kDataLost`, and changes nothing.
  std::optional<std::uint64_t> restore(const std::vector<Checkpointed>& data);

  /// What `restore` would find.
  [[nodiscard]] std::optional<CheckpointContents> contents(const Team& team);

  class [[gnu::visibility("hidden")]] Store;

 private:
  std::unique_ptr<Store> store_;
};

}  // namespace farside
#pragma GCC visibility pop
