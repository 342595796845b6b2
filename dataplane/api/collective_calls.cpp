// The library's side of collectives.hpp: the checks of the arguments.

#include <functional>
#include <numeric>

#include "api/entry.hpp"
#include "coll/data_call.hpp"

namespace farside {
namespace {

using detail::From;
using detail::To;

/// What a call's checks need to know.
struct Entered {
  Entered(std::uint64_t key, Collective which, int root_rank = CallSignature::kNoRoot)
      : action(name_of(which)),
        runtime(enter(action)),
        team(runtime.teams.find(key, action)),
        signature{.root = root_rank, .call = which} {}

  [[nodiscard]] std::size_t size() const noexcept { return team.members.size(); }
  [[nodiscard]] bool is_root() const {
    team.members.placement().check_rank(signature.root, action);
    return team.members.rank() == signature.root;
  }

  /// Throws unless a buffer has `needed` bytes and lies apart from the other one.
  void check(const char* name, From buffer, std::size_t needed, From other) const {
    if (buffer.size() < needed) [[unlikely]] {
      fail(ErrorCode::kOutOfRange, action, " needs ", needed, " bytes in `", name, "`, which has ",
           buffer.size());
    }
    const std::less<> before;
    if (before(buffer.data(), other.data() + other.size()) &&
        before(other.data(), buffer.data() + needed)) [[unlikely]] {
      fail(ErrorCode::kInvalidArgument, action, " is given buffers that overlap");
    }
  }

  DataCall start(std::size_t bytes, detail::ElementType type) {
    signature.type = static_cast<std::uint8_t>(type);
    return start(bytes);
  }
  DataCall start(std::size_t bytes) {
    signature.bytes = bytes;
    return {*team.collectives, runtime.teams.matcher(), signature};
  }
  Request start_async(AsyncCollectives::Arguments arguments) {
    signature.bytes = arguments.bytes();
    return runtime.async_collectives.start(*team.collectives, signature, std::move(arguments));
  }

  const char* action;
  Runtime& runtime;
  TeamState& team;
  CallSignature signature;
};

Reducer prepare_reduction(Entered& call, From from, To to, bool has_result,
                          const detail::Reduction& reduction) {
  if (has_result) call.check("to", to, from.size(), to.data() == from.data() ? From() : from);
  call.signature.element_bytes = reduction.element_bytes;
  call.signature.type = static_cast<std::uint8_t>(reduction.type);
  call.signature.operation = reduction.built_in;
  return {reduction, call.runtime.engine};
}

/// A call with uneven blocks is several `DataCall`s, of which the first tells the sizes.
struct Uneven : Entered {
  Uneven(std::uint64_t key, Collective which, detail::Element element,
         int root_rank = CallSignature::kNoRoot)
      : Entered(key, which, root_rank) {
    signature.element_bytes = element.bytes;
    signature.type = static_cast<std::uint8_t>(element.type);
  }

  /// A later one, which `farside why` and errors count as the same call.
  DataCall go_on() {
    team.collectives->uncount();
    return start(0);
  }

  [[nodiscard]] std::vector<std::uint64_t> sizes_of(std::span<const From> blocks) const {
    if (blocks.size() != size()) {
      fail(ErrorCode::kInvalidArgument, action, " takes one block for each of the ", size(),
           " ranks, and is given ", blocks.size());
    }
    std::vector<std::uint64_t> sizes;
    for (const From block : blocks) sizes.push_back(block.size());
    return sizes;
  }

  /// The blocks of a rank that has only `block`, for `root`.
  [[nodiscard]] std::vector<From> only_for(int root, From block) const {
    std::vector<From> blocks(size());
    blocks[root] = block;
    return blocks;
  }
};

std::byte* bytes_in(std::vector<std::uint64_t>& sizes) {
  return reinterpret_cast<std::byte*>(sizes.data());
}

}  // namespace

void detail::broadcast(std::uint64_t team, To data, ElementType type, int root) {
  Entered call(team, Collective::kBroadcast, root);
  static_cast<void>(call.is_root());
  call.start(data.size(), type).broadcast(data, root);
}

core::Started core::start_broadcast(std::uint64_t team, To data, int root,
                                    detail::ElementType type) {
  return attempt_start([&] {
    Entered call(team, Collective::kBroadcast, root);
    call.signature.type = static_cast<std::uint8_t>(type);
    return call.start_async({.from = call.is_root() ? From(data) : From(), .to = data});
  });
}

core::Started core::start_all_reduce(std::uint64_t team, From from, To to,
                                     const detail::Reduction& reduction,
                                     std::shared_ptr<const void> keep) {
  return attempt_start([&] {
    Entered call(team, Collective::kAllReduce);
    prepare_reduction(call, from, to, true, reduction);
    return call.start_async({from, to.first(from.size()), reduction, std::move(keep)});
  });
}

core::Started core::start_reduce(std::uint64_t team, From from, To to,
                                 const detail::Reduction& reduction,
                                 std::shared_ptr<const void> keep, int root) {
  return attempt_start([&] {
    Entered call(team, Collective::kReduce, root);
    const bool is_root = call.is_root();
    prepare_reduction(call, from, to, is_root, reduction);
    return call.start_async(
        {from, to.first(is_root ? from.size() : 0), reduction, std::move(keep)});
  });
}

void detail::reduce(std::uint64_t team, From from, To to, const Reduction& reduction, int root) {
  Entered call(team, Collective::kReduce, root);
  const bool is_root = call.is_root();
  const Reducer reducer = prepare_reduction(call, from, to, is_root, reduction);
  call.start(from.size()).reduce(from, is_root ? to.data() : nullptr, reducer, root);
}

void detail::all_reduce(std::uint64_t team, From from, To to, const Reduction& reduction) {
  Entered call(team, Collective::kAllReduce);
  const Reducer reducer = prepare_reduction(call, from, to, true, reduction);
  call.start(from.size()).reduce(from, to.data(), reducer, CallSignature::kNoRoot);
}

void detail::scan(std::uint64_t team, From from, To to, const Reduction& reduction) {
  Entered call(team, Collective::kScan);
  const Reducer reducer = prepare_reduction(call, from, to, true, reduction);
  call.start(from.size()).scan(from, to.data(), reducer);
}

void detail::gather(std::uint64_t team, From from, To to, ElementType type, int root) {
  Entered call(team, Collective::kGather, root);
  const bool is_root = call.is_root();
  if (is_root) call.check("to", to, call.size() * from.size(), from);
  call.start(from.size(), type).gather(from, is_root ? to.data() : nullptr, root);
}

void detail::all_gather(std::uint64_t team, From from, To to, ElementType type) {
  Entered call(team, Collective::kAllGather);
  call.check("to", to, call.size() * from.size(), from);
  call.start(from.size(), type).gather(from, to.data(), CallSignature::kNoRoot);
}

void detail::scatter(std::uint64_t team, From from, To to, ElementType type, int root) {
  Entered call(team, Collective::kScatter, root);
  if (call.is_root()) call.check("from", from, call.size() * to.size(), to);
  call.start(to.size(), type).scatter(from.data(), to, root);
}

void detail::all_to_all(std::uint64_t team, From from, To to, Element element) {
  Entered call(team, Collective::kAllToAll);
  if (from.size() / element.bytes % call.size() != 0) {
    fail(ErrorCode::kInvalidArgument, "all_to_all cannot cut ", from.size() / element.bytes,
         " elements into ", call.size(), " equal blocks");
  }
  call.check("to", to, from.size(), from);
  call.start(from.size(), element.type).all_to_all(from, to.data());
}

void detail::gatherv(std::uint64_t team, From from, MakeRoom make_room, Element element, int root) {
  Uneven call(team, Collective::kGatherv, element, root);
  const bool is_root = call.is_root();
  std::vector<std::uint64_t> sizes(is_root ? call.size() : 0);
  const std::uint64_t own = from.size();
  call.start(sizeof own).gather(bytes_of(own), is_root ? bytes_in(sizes) : nullptr, root);
  std::byte* const to = is_root ? make_room(sizes) : nullptr;
  call.go_on().exchange(call.only_for(root, from), sizes, to);
}

void detail::all_gatherv(std::uint64_t team, From from, MakeRoom make_room, Element element) {
  Uneven call(team, Collective::kAllGatherv, element);
  std::vector<std::uint64_t> sizes(call.size());
  const std::uint64_t own = from.size();
  call.start(sizeof own).gather(bytes_of(own), bytes_in(sizes), CallSignature::kNoRoot);
  const To to(make_room(sizes), std::reduce(sizes.begin(), sizes.end()));
  if (call.team.members.rank() != 0) sizes.clear();
  call.go_on().exchange(call.only_for(0, from), sizes, to.data());
  call.go_on().broadcast(to, 0);
}

void detail::scatterv(std::uint64_t team, std::span<const From> from, MakeRoom make_room,
                      Element element, int root) {
  Uneven call(team, Collective::kScatterv, element, root);
  if (!call.is_root()) from = {};
  std::vector<std::uint64_t> leaving;
  if (call.is_root()) leaving = call.sizes_of(from);
  std::vector<std::uint64_t> sizes(call.size());
  call.start(sizeof sizes[0])
      .scatter(bytes_in(leaving), std::as_writable_bytes(std::span(&sizes[root], 1)), root);
  std::byte* const to = make_room(sizes);
  call.go_on().exchange(from, sizes, to);
}

void detail::all_to_allv(std::uint64_t team, std::span<const From> from, MakeRoom make_room,
                         Element element) {
  Uneven call(team, Collective::kAllToAllv, element);
  const std::vector<std::uint64_t> leaving = call.sizes_of(from);
  std::vector<std::uint64_t> sizes(call.size());
  call.start(sizeof sizes[0]).all_to_all(std::as_bytes(std::span(leaving)), bytes_in(sizes));
  std::byte* const to = make_room(sizes);
  call.go_on().exchange(from, sizes, to);
}

}  // namespace farside
