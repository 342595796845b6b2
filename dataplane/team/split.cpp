#include "team/split.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "coll/data_call.hpp"

namespace farside {
namespace {

/// Those that have chosen one colour, in the parent's order.
struct Colour {
  Sequence job_ranks;
  Sequence keys;

  [[nodiscard]] Sequence by_key() const {
    if (keys.is_sorted()) return job_ranks;
    std::vector<int> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [this](int at) { return keys[at]; });
    Sequence sorted;
    for (const int at : order) sorted.push_back(job_ranks[at]);
    return sorted;
  }
};

using Colours = std::map<std::int64_t, Colour>;

Sequence names_of(const Colours& colours) {
  Sequence names;
  for (const auto& [name, colour] : colours) names.push_back(name);
  return names;
}

void send_colours(DataCall& call, int rank, const Colours& colours, const Sequence& names) {
  std::string bytes;
  names.encode(bytes);
  names.for_each([&](int /*index*/, std::int64_t name) {
    colours.at(name).job_ranks.encode(bytes);
    colours.at(name).keys.encode(bytes);
  });
  call.send(rank, std::as_bytes(std::span(bytes)));
}

/// Adds them after those that are there, and returns their names.
Sequence receive_colours(DataCall& call, int rank, Colours& colours) {
  const Bytes bytes = call.receive(rank);
  std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  Sequence names = Sequence::decode(rest);
  names.for_each([&](int /*index*/, std::int64_t name) {
    colours[name].job_ranks.append(Sequence::decode(rest));
    colours[name].keys.append(Sequence::decode(rest));
  });
  return names;
}

/// The choices go up a binomial tree as runs, and each subtree gets back only its own colours.
void merge_choices(DataCall& call, const Membership& members, Colours& colours) {
  call.open_for_messages(2 * sizeof(Colour));
  const int rank = members.rank();
  std::vector<std::pair<int, Sequence>> children;
  int distance = 1;
  for (; distance < members.size() && (rank & distance) == 0; distance *= 2) {
    if (rank + distance >= members.size()) continue;
    children.emplace_back(rank + distance, receive_colours(call, rank + distance, colours));
  }
  if (rank != 0) {
    send_colours(call, rank - distance, colours, names_of(colours));
    colours.clear();
    receive_colours(call, rank - distance, colours);
  }
  for (; !children.empty(); children.pop_back()) {
    send_colours(call, children.back().first, colours, children.back().second);
  }
}

}  // namespace

Sequence members_of_colour(Collectives& parent, TagMatcher& matcher,
                           std::optional<std::int64_t> colour, std::int64_t key) {
  struct Choice {
    std::int64_t takes_part, colour, key;
  };
  const Membership& members = parent.members();
  Colours colours;
  const auto add = [&](int rank, const Choice& choice) {
    if (!colour || choice.takes_part == 0 || choice.colour != *colour) return;
    colours[*colour].job_ranks.push_back(members.job_rank(rank));
    colours[*colour].keys.push_back(choice.key);
  };
  const Choice own{colour.has_value(), colour.value_or(0), key};
  DataCall call(parent, matcher, {.call = Collective::kSplit});
  if (members.placement().is_tabled()) {
    std::vector<Choice> all(members.size());
    call.gather(bytes_of(own), reinterpret_cast<std::byte*>(all.data()), CallSignature::kNoRoot);
    for (int rank = 0; rank < members.size(); ++rank) add(rank, all[rank]);
  } else {
    add(members.rank(), own);
    merge_choices(call, members, colours);
  }
  return colour ? colours.at(*colour).by_key() : Sequence();
}

}  // namespace farside
