#include "diagnosis/stacks.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "common/ranks.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services {

google::protobuf::RepeatedPtrField<v1::StackGroup> merge_stacks(
    std::span<const v1::RankState> states, const std::optional<v1::RankRange>& focus) {
  constexpr std::size_t kMostGroups = 64;
  using Frames = std::vector<std::string>;
  std::map<Frames, std::vector<int>> by_stack;
  for (const v1::RankState& state : states) {
    if (focus && (state.rank() < focus->first() || state.rank() > focus->last())) continue;
    const auto add = [&](const Frames& frames) {
      std::vector<int>& ranks = by_stack[frames];
      for_each_rank(state, [&](int rank) { ranks.push_back(rank); });
    };
    if (state.mixed() || state.stacks().empty()) {
      add({"(no stack: " + describe_activity(state) + ')'});
      continue;
    }
    for (const v1::CallStack& stack : state.stacks()) {
      add({stack.frames().begin(), stack.frames().end()});
    }
  }
  std::vector<std::pair<std::vector<int>, Frames>> groups;
  for (auto& [frames, ranks] : by_stack) {
    std::ranges::sort(ranks);
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    groups.emplace_back(std::move(ranks), frames);
  }
  std::ranges::stable_sort(groups, {}, [](const auto& group) {
    return std::pair(group.first.size(), group.first.front());
  });
  // The rarest and the commonest say the most.
  if (groups.size() > kMostGroups) {
    std::vector<int> others;
    const auto first = groups.begin() + kMostGroups / 2;
    const auto end = groups.end() - kMostGroups / 2 + 1;
    for (auto group = first; group != end; ++group) {
      others.insert(others.end(), group->first.begin(), group->first.end());
    }
    std::ranges::sort(others);
    others.erase(std::unique(others.begin(), others.end()), others.end());
    *first = {others, {"(other stacks, which --ranks shows)"}};
    groups.erase(first + 1, end);
  }
  google::protobuf::RepeatedPtrField<v1::StackGroup> merged;
  for (const auto& [ranks, frames] : groups) {
    v1::StackGroup& group = *merged.Add();
    group.set_ranks(name_ranks(ranks));
    group.mutable_stack()->mutable_frames()->Assign(frames.begin(), frames.end());
  }
  return merged;
}

}  // namespace farside::services
