#include "compat/gasnet/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace farside::gasnet {
namespace {

template <class Sequence>
void broadcast_from_node_zero(const Job& job, Sequence& sequence) {
  std::uint64_t size = sequence.size();
  job.broadcast(size, 0);
  sequence.resize(size);
  job.broadcast(sequence, 0);
}

}  // namespace

Environment::Environment(const Job& job) : job_(job) {
  // Each name and each value is ended by a zero.
  std::string names;
  std::string values;
  std::vector<std::uint64_t> value_sizes;
  for (char** entry = environ; job.rank() == 0 && entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos || text.starts_with("FARSIDE_TOKEN=")) continue;
    names.append(text.substr(0, equals)) += '\0';
    values.append(text.substr(equals + 1)) += '\0';
    value_sizes.push_back(text.size() - equals);
  }
  values_ = job.allocate<char>(values.size());
  std::copy(values.begin(), values.end(), values_.local().begin());
  // No node returns from these before node 0 has come to them, with the values in place.
  broadcast_from_node_zero(job, names);
  broadcast_from_node_zero(job, value_sizes);

  const char* name = names.c_str();
  std::uint64_t offset = 0;
  for (const std::uint64_t bytes : value_sizes) {
    variables_.try_emplace(name, Variable{offset, bytes});
    name += std::strlen(name) + 1;
    offset += bytes;
  }
}

char* Environment::find(const char* name) {
  const auto found = variables_.find(std::string_view(name));
  if (found == variables_.end()) return nullptr;
  Variable& variable = found->second;
  if (const std::span<char> shared = values_.direct(0); !shared.empty()) {
    return &shared[variable.offset];
  }
  std::unique_lock held(mutex_);
  if (variable.value) return variable.value->data();

  held.unlock();
  std::string value(variable.bytes, '\0');
  try {
    job_.get(values_.at(0, variable.offset), value);
  } catch (const Error& error) {
    // An exit handler asks, and node 0 may have gone.
    if (error.code() == ErrorCode::kJobFailed) return std::getenv(name);
    throw;
  }
  held.lock();
  if (!variable.value) variable.value = std::move(value);
  return variable.value->data();
}

}  // namespace farside::gasnet
