#include "compat/gasnet/node_collective.hpp"

#include <cstring>
#include <vector>

namespace farside::gasnet {
namespace {

using Buffer = std::vector<std::byte>;

/// The client's function counts on aligned elements, which Farside's own buffers need not have.
void combine(const void* erased, std::byte* left, const std::byte* right, std::size_t bytes) {
  const auto& [entry, element_bytes, argument] = *static_cast<const Combiner*>(erased);
  const std::size_t alignment = std::min(element_bytes & -element_bytes, alignof(std::max_align_t));
  if ((reinterpret_cast<std::uintptr_t>(left) | reinterpret_cast<std::uintptr_t>(right)) %
          alignment !=
      0) {
    Buffer aligned(left, left + bytes);
    combine(erased, aligned.data(), Buffer(right, right + bytes).data(), bytes);
    std::copy(aligned.begin(), aligned.end(), left);
    return;
  }
  const std::size_t count = bytes / element_bytes;
  entry.fnptr(left, count, left, count, right, element_bytes,
              static_cast<int>(entry.flags & GASNET_COLL_NONCOMM), argument);
}

/// Farside's collectives move one block of one size for each node. Where a node has several images,
/// or a source is part of its destination, the blocks go through buffers with `width()` slots a
/// node.
class NodeCollective {
 public:
  NodeCollective(const Team& team, const Images& images, const Collective& call,
                 std::span<const Contribution> parts)
      : team_(team),
        images_(images),
        parts_(parts),
        bytes_(call.bytes),
        node_bytes_(bytes_ * images.width()),
        all_bytes_(node_bytes_ * team.size()),
        root_node_(images.node_of(call.root)),
        root_(root_node_ == team.rank() ? &parts[call.root - images.own_first()] : nullptr) {}

  void broadcast() const {
    std::byte* const first = parts_[0].dst;
    if (root_ != nullptr) std::memmove(first, root_->src, bytes_);
    team_.broadcast(std::span(first, bytes_), root_node_);
    for (const Contribution& part : parts_.subspan(1)) std::memmove(part.dst, first, bytes_);
  }

  void scatter() const {
    const std::size_t from_bytes = root_ == nullptr ? 0 : all_bytes_;
    if (is_direct(from_bytes, bytes_)) {
      return team_.scatter(std::span(parts_[0].src, from_bytes), std::span(parts_[0].dst, bytes_),
                           root_node_);
    }
    Buffer all(from_bytes);
    Buffer own(node_bytes_);
    for (int node = 0; root_ != nullptr && node < team_.size(); ++node) {
      copy_blocks(&all[node * node_bytes_], root_->src + images_.first_of(node) * bytes_, node);
    }
    team_.scatter(all, own, root_node_);
    for (std::size_t image = 0; image < parts_.size(); ++image) {
      std::memcpy(parts_[image].dst, &own[image * bytes_], bytes_);
    }
  }

  void gather(bool to_all) const {
    const std::size_t to_bytes = to_all || root_ != nullptr ? all_bytes_ : 0;
    const auto move = [&](std::span<const std::byte> from, std::span<std::byte> to) {
      to_all ? team_.all_gather(from, to) : team_.gather(from, to, root_node_);
    };
    if (is_direct(bytes_, to_bytes))
      return move({parts_[0].src, bytes_}, {parts_[0].dst, to_bytes});
    Buffer own(node_bytes_);
    Buffer all(to_bytes);
    for (std::size_t image = 0; image < parts_.size(); ++image) {
      std::memcpy(&own[image * bytes_], parts_[image].src, bytes_);
    }
    move(own, all);
    for (const Contribution& part : parts_) {
      if (to_all || &part == root_) unpack(part.dst, all.data(), node_bytes_);
    }
  }

  void exchange() const {
    if (is_direct(all_bytes_, all_bytes_)) {
      return team_.all_to_all(std::span(parts_[0].src, all_bytes_),
                              std::span(parts_[0].dst, all_bytes_));
    }
    // Between two nodes go the blocks for each receiving image in turn.
    const std::size_t pair_bytes = node_bytes_ * images_.width();
    Buffer from(pair_bytes * team_.size());
    Buffer to(from.size());
    for (int node = 0; node < team_.size(); ++node) {
      for (std::size_t receiver = 0; receiver < images_.count_of(node); ++receiver) {
        for (std::size_t sender = 0; sender < parts_.size(); ++sender) {
          std::memcpy(&from[node * pair_bytes + receiver * node_bytes_ + sender * bytes_],
                      parts_[sender].src + (images_.first_of(node) + receiver) * bytes_, bytes_);
        }
      }
    }
    team_.all_to_all(from, to);
    for (std::size_t image = 0; image < parts_.size(); ++image) {
      unpack(parts_[image].dst, &to[image * node_bytes_], pair_bytes);
    }
  }

  void reduce(const Combiner& combiner) const {
    std::span own(parts_[0].src, bytes_);
    Buffer combined;
    if (parts_.size() > 1) {
      combined.assign(own.begin(), own.end());
      for (const Contribution& part : parts_.subspan(1)) {
        combine(&combiner, combined.data(), part.src, bytes_);
      }
      own = combined;
    }
    detail::reduce(team_.key(), own,
                   root_ == nullptr ? detail::To() : detail::To(root_->dst, bytes_),
                   {combine, &combiner, static_cast<std::uint32_t>(combiner.element_bytes),
                    detail::Operator::kUsers, std::nullopt},
                   root_node_);
  }

 private:
  [[nodiscard]] bool is_direct(std::size_t from_bytes, std::size_t to_bytes) const {
    const auto from = reinterpret_cast<std::uintptr_t>(parts_[0].src);
    const auto to = reinterpret_cast<std::uintptr_t>(parts_[0].dst);
    return images_.width() == 1 && (from + from_bytes <= to || to + to_bytes <= from);
  }

  /// One for each image of `node`.
  void copy_blocks(std::byte* to, const std::byte* from, int node) const {
    std::memcpy(to, from, images_.count_of(node) * bytes_);
  }

  /// Gives `to` a block for each image. In `from` the nodes are `stride` bytes apart.
  void unpack(std::byte* to, const std::byte* from, std::size_t stride) const {
    for (int node = 0; node < team_.size(); ++node) {
      copy_blocks(to + images_.first_of(node) * bytes_, from + node * stride, node);
    }
  }

  const Team& team_;
  const Images& images_;
  std::span<const Contribution> parts_;
  std::size_t bytes_;
  std::size_t node_bytes_;
  std::size_t all_bytes_;
  int root_node_;
  /// Null unless the root is one of this node's images.
  const Contribution* root_;
};

}  // namespace

void run_collective(const Team& team, const Images& images, const Collective& call,
                    std::span<const Contribution> parts) {
  const NodeCollective node(team, images, call, parts);
  if (call.bytes == 0) return;
  switch (call.kind) {
    case CollectiveKind::kBroadcast: return node.broadcast();
    case CollectiveKind::kScatter: return node.scatter();
    case CollectiveKind::kGather: return node.gather(false);
    case CollectiveKind::kGatherAll: return node.gather(true);
    case CollectiveKind::kExchange: return node.exchange();
    case CollectiveKind::kReduce: return node.reduce(call.combiner);
  }
}

}  // namespace farside::gasnet
