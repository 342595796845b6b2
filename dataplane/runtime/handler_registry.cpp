#include "runtime/handler_registry.hpp"

#include <bitset>
#include <functional>

namespace farside {

void check_name(const char* what, std::string_view name) {
  if (name.size() > bootstrap::kMaxNameBytes) {
    fail(ErrorCode::kTooLarge, what, " name has ", name.size(), " bytes; the limit is ",
         bootstrap::kMaxNameBytes);
  }
}

std::vector<int> assign_indexes(const std::vector<RawHandler>& handlers, HandlerRange range,
                                const Dispatcher& dispatcher) {
  const bool library = range == HandlerRange::kLibrary;
  const int first = library ? kFirstLibraryHandler : kFirstApplicationHandler;
  const int last = (library ? kFirstApplicationHandler : kFirstTypedHandler) - 1;
  std::bitset<kFirstTypedHandler> taken;
  for (int index = first; index <= last; ++index) taken[index] = dispatcher.has_raw(index);

  std::vector<int> indexes;
  for (const auto& [index, name, run] : handlers) {
    check_name("a handler's", name);
    if (!run)
      fail(ErrorCode::kInvalidArgument, "the handler for index ", index, " has no function");
    indexes.push_back(index);
    if (index == kAnyIndex) continue;
    if (index < first || index > last) {
      fail(ErrorCode::kOutOfRange, "handler index ", index, " is outside the ",
           library ? "library" : "application", " range, ", first, " to ", last);
    }
    if (taken[index]) fail(ErrorCode::kAlreadyExists, "handler index ", index, " is taken twice");
    taken[index] = true;
  }
  int next = last;
  for (int& index : indexes) {
    if (index != kAnyIndex) continue;
    while (next >= first && taken[next]) --next;
    if (next < first) {
      fail(ErrorCode::kExhausted, "the handler table is full: indexes ", first, " to ", last,
           " are all taken");
    }
    index = next--;
  }
  return indexes;
}

/// False, on all, if two ranks have given different ones. Those that have given none get the
/// rest's.
static bool agree_on_signature(Collectives::Call& call, detail::Signature& signature) {
  const Bytes own = std::as_bytes(std::span(signature));
  const std::uint64_t id = digest({reinterpret_cast<const char*>(own.data()), own.size()});
  // The greatest complement is that of the least.
  const Totals all =
      call.all_reduce(signature.empty() ? Totals{.sums = {1, 0}}
                                        : Totals{{0, 1}, {id << 32 | signature.size(), ~id}});
  const auto [without, with] = all.sums;
  if (with != 0 && all.maxima[0] >> 32 != ~all.maxima[1]) return false;
  if (with == 0 || without == 0) return true;
  signature.resize(static_cast<std::uint32_t>(all.maxima[0]));
  for (detail::ValueType& type : signature) {
    type = std::bit_cast<detail::ValueType>(
        call.all_reduce({.maxima = {std::bit_cast<std::uint64_t>(type)}}).maxima[0]);
  }
  return true;
}

class HandlerRegistry::Rounds {
 public:
  Rounds(HandlerRegistry& registry, Collective which) : registry_(registry), which_(which) {
    if (registry.agreements_ == nullptr) call_.emplace(registry.collectives_, which);
  }

  /// False, on all, if the ranks differ. `signature` is as in `agree_on_signature`.
  bool compare(std::uint32_t id, detail::Signature* signature) {
    id_ = id;
    if (call_) return call_->sync(id) && (!signature || agree_on_signature(*call_, *signature));
    if (is_alone()) return true;
    const Bytes own = signature == nullptr ? Bytes() : std::as_bytes(std::span(*signature));
    const bootstrap::Decided decided = registry_.agreements_->among_all(
        which_,
        {.terms = concat(id), .detail = {reinterpret_cast<const char*>(own.data()), own.size()}});
    if (signature != nullptr && !decided.mismatch) {
      signature->resize(decided.detail.size() / sizeof(detail::ValueType));
      copy_bytes(reinterpret_cast<std::byte*>(signature->data()),
                 std::as_bytes(std::span(decided.detail)));
    }
    return !decided.mismatch;
  }

  /// Waits until all have added their handlers.
  void end() {
    registry_.fingerprint_ = digest(concat(registry_.fingerprint_, ' ', id_));
    if (call_) {
      call_->sync();
    } else if (!is_alone()) {
      registry_.agreements_->among_all(which_, {});
    }
  }

 private:
  [[nodiscard]] bool is_alone() const { return registry_.engine_.losses().awaits_admission(); }

  HandlerRegistry& registry_;
  Collective which_;
  std::uint32_t id_ = 0;
  std::optional<Collectives::Call> call_;
};

std::vector<int> HandlerRegistry::register_handlers(std::vector<RawHandler> handlers,
                                                    HandlerRange range) {
  Rounds rounds(*this, Collective::kRegister);
  std::vector<int> indexes = assign_indexes(handlers, range, engine_.dispatcher());
  if (!rounds.compare(
          digest({reinterpret_cast<const char*>(indexes.data()), indexes.size() * sizeof(int)}),
          nullptr)) {
    fail(ErrorCode::kMismatch, "register_handlers with other indexes here than on another rank");
  }
  for (std::size_t at = 0; at < handlers.size(); ++at) {
    const ProgressEngine::Lock held = engine_.lock();
    engine_.dispatcher().set(indexes[at], std::move(handlers[at].name),
                             std::move(handlers[at].run));
  }
  rounds.end();
  return indexes;
}

int HandlerRegistry::define(std::string_view name, detail::Signature& signature,
                            Dispatcher::Function run) {
  Rounds rounds(*this, Collective::kDefine);
  check_name("a handler's", name);
  if (typed_names_.contains(name)) {
    fail(ErrorCode::kAlreadyExists, "handler '", printable(name), "' is defined twice");
  }
  const int index = kFirstTypedHandler + static_cast<int>(typed_names_.size());
  if (index == Dispatcher::kMaxHandlers) {
    fail(ErrorCode::kExhausted, "the job has ", typed_names_.size(),
         " typed handlers, which is the limit");
  }
  if (!rounds.compare(digest(name), &signature)) {
    fail(ErrorCode::kMismatch, "define of '", printable(name),
         "' here, and of another name or other types on another rank");
  }
  {
    const ProgressEngine::Lock held = engine_.lock();
    engine_.dispatcher().set(index, *typed_names_.emplace(name).first, std::move(run));
  }
  rounds.end();
  return index;
}

}  // namespace farside
