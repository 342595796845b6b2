// Tests and waits for events, which are GASNet-1's handles, and for implicit operations.

#include "compat/gasnet/events.hpp"

#include <algorithm>

#include "compat/gasnet/handlers.hpp"
#include "compat/gasnet/polling.hpp"

namespace farside::gasnet {
namespace {

using EventKind = gex_farside_event::Kind;

/// Empty for any other event.
std::optional<Request> collective_of(gex_Event_t event) {
  const auto bits = reinterpret_cast<std::uintptr_t>(event);
  if (event == GEX_EVENT_NO_OP) {
    throw_error(ErrorCode::kInvalidArgument,
                "the event is GEX_EVENT_NO_OP, so its operation was never started");
  }
  if ((bits & kCollectiveTag) == 0) return std::nullopt;
  return Request(Request::kCollective, bits >> kTagBits, Request::Kind::kBorrowsToTheEnd);
}

bool is_root(gex_Event_t event) {
  return event != nullptr && !collective_of(event) && event->kind == EventKind::kRoot;
}

bool is_complete(gex_Event_t event) {
  if (event == nullptr) return true;
  if (const std::optional<Request> collective = collective_of(event)) {
    bool complete = false;
    core::test(*collective, complete, core::Stage::kComplete, core::Polling::kNever).or_throw();
    return complete;
  }
  Operations& operations = *event->operations;
  return event->kind == EventKind::kSources ? operations.test_sources() : operations.test();
}

void consume(gex_Event_t& event) {
  if (is_root(event)) delete event->operations;
  event = nullptr;
}

/// Makes those null that are complete, and counts them. A leaf may come after its root, so no root
/// is deleted before the leaves have been looked at.
std::size_t test_each(std::span<gex_Event_t> events) {
  std::vector<std::unique_ptr<Operations>> complete_roots;
  std::size_t complete = 0;
  for (const bool roots : {true, false}) {
    for (gex_Event_t& event : events) {
      if (event == nullptr || is_root(event) != roots || !is_complete(event)) continue;
      if (roots) complete_roots.emplace_back(event->operations);
      event = nullptr;
      ++complete;
    }
  }
  return complete;
}

bool are_null(std::span<gex_Event_t> events) {
  return std::ranges::all_of(events, [](gex_Event_t event) { return event == nullptr; });
}

bool test_all_events(std::span<gex_Event_t> events) {
  test_each(events);
  return are_null(events);
}

bool test_some_events(std::span<gex_Event_t> events) {
  return test_each(events) != 0 || are_null(events);
}

void wait_for_all_events(std::span<gex_Event_t> events) {
  // This starts the flushes of all, so that they overlap.
  test_each(events);
  for (gex_Event_t& event : events) {
    if (!is_root(event)) wait(event);
  }
  for (gex_Event_t& event : events) wait(event);
}

void wait_for_some_events(std::span<gex_Event_t> events) {
  for (Waiter waiter; !test_some_events(events);) waiter.step();
}

ThisThread& outside_region() {
  if (this_thread.in_region) throw_error(ErrorCode::kMisuse, "called inside an access region");
  return this_thread;
}

/// Calls `finish(event)`, or for GEX_EC_LC `finish(leaf)`, for the categories in `mask`. True if
/// all those calls are.
template <class Finish>
bool finish_implicit(gex_EC_t mask, const Finish& finish) {
  ThisThread& own = outside_region();
  bool all = true;
  for (const auto& [category, event] : {std::pair(GEX_EC_PUT, &own.puts),
                                        {GEX_EC_GET, &own.gets},
                                        {GEX_EC_RMW, &own.atomics},
                                        {GEX_EC_AM, &own.messages}}) {
    if ((mask & category) != 0) all &= finish(*event);
  }
  if ((mask & GEX_EC_LC) != 0 && own.puts != nullptr) {
    gex_Event_t leaf = own.puts->operations->sources_leaf();
    all &= finish(leaf);
  }
  std::array rest{own.puts, own.gets, own.atomics, own.messages};
  farside_gex_thread.has_implicit = are_null(rest) ? 0 : 1;
  return all;
}

bool test_implicit(gex_EC_t mask) {
  return finish_implicit(mask, [](gex_Event_t& event) { return test(event); });
}

void wait_for_implicit(gex_EC_t mask) {
  finish_implicit(mask, [](gex_Event_t& event) {
    wait(event);
    return true;
  });
}

void begin_region() {
  outside_region().in_region = true;
  farside_gex_thread.has_implicit = 1;
}

gex_Event_t end_region() {
  if (!std::exchange(this_thread.in_region, false)) {
    throw_error(ErrorCode::kMisuse, "called outside an access region");
  }
  return std::exchange(this_thread.region, nullptr);
}

template <class Test>
int code_of_test(const char* call, const Test& is_ready) {
  return value_or_die(call, is_ready) ? GASNET_OK : GASNET_ERR_NOT_READY;
}

}  // namespace

void Operations::start_flushes() {
  last_unconfirmed_ = -1;
  for (const int rank : std::exchange(unconfirmed_, {})) {
    requests_.add(core::start_flush(rank).or_throw()).or_throw();
  }
}

bool Operations::test_sources() {
  bool complete = false;
  sources_.test(complete, Queue::kAll, core::Polling::kNever).or_throw();
  return complete;
}

bool Operations::test() {
  start_flushes();
  bool complete = false;
  requests_.test(complete, Queue::kAll, core::Polling::kNever).or_throw();
  return complete && test_sources();
}

void Operations::wait() {
  start_flushes();
  requests_.wait().or_throw();
  wait_for_sources();
}

bool test(gex_Event_t& event) {
  if (!is_complete(event)) return false;
  consume(event);
  return true;
}

[[gnu::noinline]] void wait_slowly(gex_Event_t& event) {
  report_inlined_traffic();
  if (const std::optional<Request> collective = collective_of(event)) {
    collective->wait();
    // As after GASNet-1's barrier.
    handle_arrivals();
  } else if (event->kind == EventKind::kSources) {
    event->operations->wait_for_sources();
  } else {
    event->operations->wait();
  }
  consume(event);
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int farside_gex_Event_Test(gex_Event_t event) {
  return code_of_test("gex_Event_Test", [&] { return test(event); });
}

void farside_gex_Event_Wait(gex_Event_t event) {
  or_die("gex_Event_Wait", [&] { wait(event); });
}

int gex_Event_TestSome(gex_Event_t* events, size_t count, gex_Flags_t /*flags*/) {
  return code_of_test(__func__, [=] { return test_some_events({events, count}); });
}

void gex_Event_WaitSome(gex_Event_t* events, size_t count, gex_Flags_t /*flags*/) {
  or_die(__func__, [=] { wait_for_some_events({events, count}); });
}

int gex_Event_TestAll(gex_Event_t* events, size_t count, gex_Flags_t /*flags*/) {
  return code_of_test(__func__, [=] { return test_all_events({events, count}); });
}

void gex_Event_WaitAll(gex_Event_t* events, size_t count, gex_Flags_t /*flags*/) {
  or_die(__func__, [=] { wait_for_all_events({events, count}); });
}

gex_Event_t gex_Event_QueryLeaf(gex_Event_t root, gex_EC_t event_category) {
  return value_or_die(__func__, [=]() -> gex_Event_t {
    if (!std::has_single_bit(event_category) || event_category > GEX_EC_ALL) {
      throw_error(ErrorCode::kInvalidArgument, event_category, " is not one event category");
    }
    if (root == nullptr) return nullptr;
    if (!is_root(root)) throw_error(ErrorCode::kInvalidArgument, "this event has no leaves");
    const bool is_local = event_category == GEX_EC_LC || event_category == GEX_EC_AM;
    return is_local ? root->operations->sources_leaf() : root->operations->whole_leaf();
  });
}

int farside_gex_NBI_Test(gex_EC_t event_mask) {
  return code_of_test("gex_NBI_Test", [=] { return test_implicit(event_mask); });
}

void farside_gex_NBI_Wait(gex_EC_t event_mask) {
  or_die("gex_NBI_Wait", [=] { wait_for_implicit(event_mask); });
}

void gex_NBI_BeginAccessRegion(gex_Flags_t /*flags*/) { or_die(__func__, begin_region); }
gex_Event_t gex_NBI_EndAccessRegion(gex_Flags_t /*flags*/) {
  return value_or_die(__func__, end_region);
}

// GASNet-1's names.

void gasnet_wait_syncnb(gasnet_handle_t handle) {
  or_die(__func__, [&] { wait(handle); });
}

int gasnet_try_syncnb(gasnet_handle_t handle) {
  return readiness(__func__, [&] { return test(handle); });
}

void gasnet_wait_syncnb_all(gasnet_handle_t* handles, size_t numhandles) {
  or_die(__func__, [=] { wait_for_all_events({handles, numhandles}); });
}

int gasnet_try_syncnb_all(gasnet_handle_t* handles, size_t numhandles) {
  return readiness(__func__, [=] { return test_all_events({handles, numhandles}); });
}

void gasnet_wait_syncnb_some(gasnet_handle_t* handles, size_t numhandles) {
  or_die(__func__, [=] { wait_for_some_events({handles, numhandles}); });
}

int gasnet_try_syncnb_some(gasnet_handle_t* handles, size_t numhandles) {
  return readiness(__func__, [=] { return test_some_events({handles, numhandles}); });
}

void gasnet_wait_syncnbi_gets() {
  if (farside_gex_thread.has_implicit != 0) or_die(__func__, [] { wait_for_implicit(GEX_EC_GET); });
}

void gasnet_wait_syncnbi_puts() {
  if (farside_gex_thread.has_implicit != 0) or_die(__func__, [] { wait_for_implicit(GEX_EC_PUT); });
}

void gasnet_wait_syncnbi_all() {
  if (farside_gex_thread.has_implicit != 0) or_die(__func__, [] { wait_for_implicit(GEX_EC_ALL); });
}

int gasnet_try_syncnbi_gets() {
  return readiness(__func__, [] { return test_implicit(GEX_EC_GET); });
}

int gasnet_try_syncnbi_puts() {
  return readiness(__func__, [] { return test_implicit(GEX_EC_PUT); });
}

int gasnet_try_syncnbi_all() {
  return readiness(__func__, [] { return test_implicit(GEX_EC_ALL); });
}

void gasnet_begin_nbi_accessregion() { or_die(__func__, begin_region); }
gasnet_handle_t gasnet_end_nbi_accessregion() { return value_or_die(__func__, end_region); }
