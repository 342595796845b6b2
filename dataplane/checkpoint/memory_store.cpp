// A checkpoint in the ranks' memory. Each rank keeps a copy of its own blocks, and of those of a
// rank on each of the hosts before its own. It has two buffers, and a save fills the one that does
// not have the last checkpoint. No rank knows where another's copies are until `restore` asks all.

#include <algorithm>
#include <map>

#include "api/entry.hpp"
#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "base/mapping.hpp"
#include "base/random.hpp"
#include "checkpoint/blocks.hpp"

namespace farside::checkpoint {
namespace {

/// Tells one save from all others.
struct Generation {
  /// Greater than that of any earlier save that a member knows of.
  std::uint64_t number = 0;
  std::uint64_t nonce = 0;

  bool operator==(const Generation&) const = default;
};

/// One copy of one block, as its holder tells the others of it.
struct Copy {
  Generation generation;
  std::uint64_t label;
  std::uint32_t item_count;
  std::uint32_t item_index;
  /// The rank in the team that has saved it.
  std::int64_t source;
  Item item;
  Block block;
  GlobalPtr<std::byte> buffer;
};

/// Registered, so that the others can read it whatever team they are in.
class CopyBuffer {
 public:
  CopyBuffer() = default;
  CopyBuffer(const CopyBuffer&) = delete;
  ~CopyBuffer() { release(); }

  void make_room(std::uint64_t bytes) {
    if (place_ && bytes <= memory_.size() && bytes >= memory_.size() / 2) return;
    release();
    const Job job = core::joined_job();
    if (const std::uint64_t limit = job.local_segment_limit(); bytes > limit) {
      fail(ErrorCode::kExhausted, "a checkpoint needs ", format_bytes(bytes),
           " more for this rank's copies, and its share of the host's free memory is ",
           format_bytes(limit));
    }
    memory_ = Mapping(bytes);
    place_ = job.register_memory(std::span(memory_.data(), memory_.size()));
  }

  [[nodiscard]] std::byte* data() const noexcept { return memory_.data(); }
  [[nodiscard]] GlobalPtr<std::byte> place() const { return place_.value(); }

  /// Empty while it is being filled.
  std::vector<Copy> copies;

 private:
  void release() noexcept {
    // After `finish()` there is no registration left.
    const auto deregister = [this] { core::joined_job().deregister_memory(*place_); };
    if (place_) static_cast<void>(core::attempt(deregister));
    place_.reset();
    memory_ = {};
  }

  Mapping memory_;
  std::optional<GlobalPtr<std::byte>> place_;
};

/// The members whose blocks this rank keeps, itself last.
std::vector<int> sources_for(const Team& team, int copies) {
  const Job job = core::joined_job();
  std::map<int, std::vector<int>> by_host;
  for (int member = 0; member < team.size(); ++member) {
    by_host[job.host_of(team.job_rank(member))].push_back(member);
  }
  const auto own = by_host.find(job.host_of(job.rank()));
  const auto place =
      static_cast<std::size_t>(std::ranges::find(own->second, team.rank()) - own->second.begin());
  std::vector<int> sources;
  auto host = own;
  for (int step = 0; step < std::min<std::int64_t>(copies, std::ssize(by_host) - 1); ++step) {
    host = std::prev(host == by_host.begin() ? by_host.end() : host);
    for (std::size_t at = place; at < host->second.size(); at += own->second.size()) {
      sources.push_back(host->second[at]);
    }
  }
  sources.push_back(team.rank());
  return sources;
}

/// What a team has of one checkpoint.
struct Found {
  std::uint64_t label = 0;
  std::vector<Item> items;
  /// By item and source, the nearest copy.
  std::map<std::pair<std::uint32_t, std::int64_t>, Copy> blocks;

  /// How many elements have no copy.
  [[nodiscard]] std::uint64_t missing() const {
    std::uint64_t elements = 0;
    for (const Item& item : items) elements += item.whole().size();
    for (const auto& [key, copy] : blocks) elements -= copy.block.patch(copy.item).size();
    return elements;
  }
};

void fetch(const Copy& copy, const Patch& own, std::span<std::byte> to, Requests& requests) {
  const Patch block = copy.block.patch(copy.item);
  const Patch part = overlap_of(block, own);
  if (part.size() == 0) return;
  const std::uint64_t unit = copy.item.element.bytes;
  const std::size_t last = part.lower.size() - 1;
  std::array<Dimension, kMaxDimensions> dimensions{};
  dimensions[last] = {part.extent(last) * unit, 1, 1};
  std::uint64_t remote = unit;
  std::uint64_t local = unit;
  for (std::size_t at = last; at-- != 0;) {
    dimensions[at] = {static_cast<std::uint64_t>(part.extent(at)), remote *= block.extent(at + 1),
                      local *= own.extent(at + 1)};
  }
  requests.add(core::joined_job().get_async(
      copy.buffer + copy.block.offset + position_in(block, part.lower) * unit,
      to.subspan(position_in(own, part.lower) * unit),
      Strided(std::span(dimensions).first(last + 1))));
}

class MemoryStore final : public Checkpoint::Store {
 public:
  explicit MemoryStore(int copies) : copies_(copies) {}

  void save(const Team& team, Arguments arguments, std::uint64_t label) override {
    const auto copies = static_cast<std::uint64_t>(copies_);
    std::array known{complete_, newest_, random_key(), copies, ~copies, saver_outside(team)};
    team.all_reduce(known, known, Max());
    const auto [complete, newest, nonce, most_copies, not_fewest, outsider] = known;
    if (outsider != 0) {
      fail(ErrorCode::kMisuse, "save by a team without rank ", outsider - 1, ", which has saved ",
           "this Checkpoint before and would keep stale copies; use another Checkpoint");
    }
    note_savers(team);
    if (most_copies != ~not_fewest) {
      fail(ErrorCode::kMismatch, "ranks disagree on a checkpoint's number of copies");
    }
    complete_ = complete;
    const Generation generation{newest_ = newest + 1, nonce};
    CopyBuffer& buffer = buffers_[is_complete(buffers_[0]) ? 1 : 0];
    buffer.copies.clear();
    together(team, [&] { fill(buffer, team, arguments, generation, label); });
    // A member that a loss has thrown out of that round may have changed what another still read.
    team.barrier();
    complete_ = generation.number;
  }

  std::optional<std::uint64_t> restore(const Team& team, Arguments arguments) override {
    const std::optional<Found> found = find(team);
    if (!found) return std::nullopt;
    check_fit(arguments, found->items);
    together(team, [&] {
      Requests requests;
      for (const auto& [key, copy] : found->blocks) {
        const Argument& argument = arguments[copy.item_index];
        fetch(copy, argument.block_of(team.rank()).patch(argument.item), argument.segment.local(),
              requests);
      }
      requests.wait();
    });
    return found->label;
  }

  std::optional<CheckpointContents> contents(const Team& team) override {
    const std::optional<Found> found = find(team);
    return found ? std::optional(contents_of(found->label, found->items)) : std::nullopt;
  }

 private:
  /// One more than a living rank that has been in the last save and is not in `team`, or 0.
  [[nodiscard]] std::uint64_t saver_outside(const Team& team) const {
    if (team.key() == savers_.team) return 0;
    const Losses& losses = runtime_for("save").losses;
    for (const int rank : savers_.ranks) {
      if (!team.rank_of(rank) && !losses.of_rank(rank, savers_.epoch)) return rank + 1;
    }
    return 0;
  }

  void note_savers(const Team& team) {
    if (team.key() == savers_.team) return;
    savers_ = {team.key(), runtime_for("save").teams.find(team.key(), "save").collectives->epoch()};
    for (int member = 0; member < team.size(); ++member) {
      savers_.ranks.push_back(team.job_rank(member));
    }
  }

  void fill(CopyBuffer& buffer, const Team& team, Arguments arguments, const Generation& generation,
            std::uint64_t label) const {
    std::vector<Copy> copies;
    std::uint64_t bytes = 0;
    for (const int source : sources_for(team, copies_)) {
      for (std::uint32_t index = 0; index < arguments.size(); ++index) {
        const Argument& argument = arguments[index];
        Block block = argument.block_of(source);
        block.offset = bytes;
        bytes += round_up(block.bytes(argument.item), kCacheLine);
        copies.push_back({generation,
                          label,
                          static_cast<std::uint32_t>(arguments.size()),
                          index,
                          source,
                          argument.item,
                          block,
                          {}});
      }
    }
    buffer.make_room(bytes);
    Requests requests;
    for (Copy& copy : copies) {
      copy.buffer = buffer.place();
      requests.add(core::joined_job().get_async(
          arguments[copy.item_index].segment.at(static_cast<int>(copy.source)),
          std::span(buffer.data() + copy.block.offset, copy.block.bytes(copy.item))));
    }
    requests.wait();
    buffer.copies = std::move(copies);
  }

  /// The newest that any member knows to have been saved.
  std::optional<Found> find(const Team& team) {
    const Job job = core::joined_job();
    const bool was_present = newest_ != 0 || !job.is_replacement() || was_told_;
    std::array<std::uint64_t, 3> known{complete_, newest_, was_present ? 1U : 0U};
    team.all_reduce(known, known, Max());
    if (known[2] == 0) {
      fail(ErrorCode::kDataLost, "every rank of the team is a replacement, so any checkpoint that ",
           "the job had in memory is gone");
    }
    was_told_ = true;
    complete_ = known[0];
    newest_ = known[1];
    if (complete_ == 0) return std::nullopt;
    const CopyBuffer& buffer = buffers_[is_complete(buffers_[0]) ? 0 : 1];
    const Ragged<Copy> copies =
        team.all_gatherv(is_complete(buffer) ? buffer.copies : std::vector<Copy>());

    // A neighbour's registered memory is reached only through its handlers.
    const auto distance = [&job](const Copy& copy) {
      const int holder = copy.buffer.rank();
      return holder == job.rank() ? 0 : job.shares_memory_with(holder) ? 2 : 1;
    };
    Found found;
    for (const Copy& copy : copies.elements) {
      if (copy.generation != copies.elements.front().generation) {
        fail(ErrorCode::kMismatch, "the team's ranks have saved this checkpoint in separate teams");
      }
      found.label = copy.label;
      found.items.resize(copy.item_count);
      found.items[copy.item_index] = copy.item;
      Copy& nearest = found.blocks.try_emplace({copy.item_index, copy.source}, copy).first->second;
      if (distance(copy) < distance(nearest)) nearest = copy;
    }
    if (!found.items.empty() && found.missing() == 0) return found;
    fail(ErrorCode::kDataLost, "all copies of ",
         found.items.empty() ? "" : concat(found.missing(), " elements of "),
         "the last checkpoint ",
         "were on ranks that are lost or not in this team; start anew, or keep more copies");
  }

  [[nodiscard]] bool is_complete(const CopyBuffer& buffer) const {
    return !buffer.copies.empty() && buffer.copies.front().generation.number == complete_;
  }

  int copies_;
  struct {
    std::uint64_t team = 0;
    std::uint64_t epoch = 0;
    std::vector<int> ranks;
  } savers_;
  std::array<CopyBuffer, 2> buffers_;
  /// The numbers of the newest generation that this rank knows to have been whole, and to have
  /// begun.
  std::uint64_t complete_ = 0;
  std::uint64_t newest_ = 0;
  /// For a replacement: whether it has those from a rank that was there before it.
  bool was_told_ = false;
};

}  // namespace

std::unique_ptr<Checkpoint::Store> make_memory_store(int copies) {
  return std::make_unique<MemoryStore>(copies);
}

}  // namespace farside::checkpoint
