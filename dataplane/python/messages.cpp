// Handlers, futures and tagged messages, all of which carry bytes here.

#include <cstring>

#include "python/bindings.hpp"

namespace farside::python {
namespace {

using Payload = std::span<const std::byte>;

py::bytes bytes_from(Payload payload) {
  return {reinterpret_cast<const char*>(payload.data()), payload.size()};
}

auto copier_of(Payload payload) {
  return [payload](std::byte* to) { std::copy(payload.begin(), payload.end(), to); };
}

/// A call whose result has not been taken. Its number is 0 afterwards, and while a thread takes it.
struct Call {
  explicit Call(std::uint32_t opened) : number(opened) {}
  Call(const Call&) = delete;
  ~Call() {
    if (number == detail::kNoCall) return;
    try {
      without_gil([&] { detail::abandon_call(number); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): finish() drops all calls
    }
  }

  /// None after `seconds`. The result stays in `payload`, since a signal's handler may raise before
  /// Python has stored it.
  py::object take(std::optional<double> seconds) {
    struct Taken {
      Call& call;
      std::uint32_t number = std::exchange(call.number, detail::kNoCall);
      ~Taken() { call.number = number; }
    } taken{*this};
    if (!payload.is_none()) return payload;
    without_gil(Interrupt::kRaises, [&] {
      if (seconds && !detail::wait_for_any_call({&taken.number, 1}, Timeout(*seconds))) return;
      detail::take_result(taken.number, [&](Payload result) {
        const py::gil_scoped_acquire gil;
        payload = bytes_from(result);
      });
    });
    return payload;
  }

  /// Has `read(payload)` called when the result comes. The caller keeps that alive.
  void read_later(py::handle read) {
    without_gil([call = std::exchange(number, detail::kNoCall), read] {
      detail::read_result_later(call, [read](Payload result) {
        const py::gil_scoped_acquire gil;
        try {
          read(bytes_from(result));
        } catch (py::error_already_set& error) {
          end_job_for(std::move(error));
        }
      });
    });
  }

  std::uint32_t number;
  py::object payload = py::none();
};

struct NativeHandler {
  /// `serve(source, payload, wants_result)` returns bytes, a `Call` whose result is the answer, the
  /// rank and message of a loss, or None. The caller keeps it alive until the job ends.
  void define(const std::string& name, py::handle serve) {
    index = without_gil([&] {
      return detail::define(name, signature, [serve](Token& token) { run(serve, token); });
    });
  }

  static void run(py::handle serve, Token& token) {
    const py::gil_scoped_acquire gil;
    try {
      const py::object answer =
          serve(token.source(), bytes_from(token.payload()), !token.arguments().empty());
      if (answer.is_none()) return;
      if (py::isinstance<py::tuple>(answer)) {
        const auto [rank, message] = answer.cast<std::pair<int, std::string>>();
        throw Error(ErrorCode::kRankLost, rank, message);
      }
      if (py::isinstance<Call>(answer)) {
        return detail::forward(token, std::exchange(answer.cast<Call&>().number, detail::kNoCall));
      }
      const Buffer result(answer, Buffer::kRead);
      const py::gil_scoped_release released;
      detail::answer(token, result.bytes().size(), copier_of(result.bytes()));
    } catch (py::error_already_set& error) {
      end_job_for(std::move(error));
    }
  }

  std::uint32_t request(int rank, py::handle payload, bool wants_result) const {
    const Buffer buffer(payload, Buffer::kRead);
    const Payload bytes = buffer.bytes();
    return without_gil([&] {
      if (wants_result) return detail::call(rank, index, bytes.size(), copier_of(bytes));
      detail::send(rank, index, bytes.size(), copier_of(bytes));
      return detail::kNoCall;
    });
  }

  /// For each value, its element, alignment, and whether it is a sequence and text.
  [[nodiscard]] py::list types() const {
    py::list all;
    for (const detail::ValueType& type : signature) {
      all.append(py::make_tuple(std::uint64_t{type.bytes} << 8 | type.type, type.alignment,
                                type.is_sequence, type.is_text));
    }
    return all;
  }

  int index = 0;
  detail::Signature signature;
};

/// Waits for one of the calls, and returns the positions of all that are answered or taken.
std::vector<std::size_t> answered_calls(const std::vector<const Call*>& given,
                                        std::optional<double> seconds) {
  std::vector<std::uint32_t> numbers;
  std::vector<std::size_t> positions;
  for (const Call* call : given) {
    if (call->number == detail::kNoCall) positions.push_back(numbers.size());
    numbers.push_back(call->number);
  }
  if (!positions.empty()) return positions;
  const std::span<const std::uint32_t> calls = numbers;
  return without_gil(Interrupt::kRaises, [&] {
    std::optional<Timeout> timeout = timeout_from(seconds);
    for (std::size_t from = 0; from < calls.size(); timeout = Timeout(0)) {
      const auto found = detail::wait_for_any_call(calls.subspan(from), timeout);
      if (!found) break;
      from = positions.emplace_back(from + *found) + 1;
    }
    return positions;
  });
}

void bind_tagged(py::module_& module) {
  using core::joined_job;
  using AnyOpcode = std::optional<Opcode>;
  using AnySender = std::optional<int>;
  module.attr("GUEST") = kGuest;
  module.def("send",
             [](int rank, Opcode opcode, const std::vector<std::uint64_t>& words, py::handle data) {
               const Buffer buffer(data, Buffer::kRead);
               without_gil([&] { joined_job().send(rank, opcode, words, buffer.bytes()); });
             });
  // The message goes into `taken`, since a signal's handler may raise before a result is stored.
  module.def("receive", [](AnyOpcode opcode, AnySender sender, std::optional<double> seconds,
                           py::list& taken) {
    return without_gil(Interrupt::kRaises, [&] {
      const std::optional<Packet> packet =
          seconds ? joined_job().receive_for({opcode, sender}, Timeout(*seconds))
                  : joined_job().receive({opcode, sender});
      if (!packet) return false;
      const py::gil_scoped_acquire gil;
      taken.append(py::make_tuple(packet->sender(), packet->opcode(),
                                  std::vector(packet->words().begin(), packet->words().end()),
                                  bytes_from(packet->data())));
      return true;
    });
  });
  module.def(
      "probe", [](AnyOpcode opcode, AnySender sender, std::optional<double> seconds) -> py::object {
        const std::optional<PacketInfo> info = without_gil(Interrupt::kRaises, [&] {
          return joined_job().probe({opcode, sender},
                                    timeout_from(seconds).value_or(Timeout::max()));
        });
        if (!info) return py::none();
        return py::make_tuple(info->sender(), info->opcode(), info->word_count(), info->size());
      });
  module.def("name_opcode", [](Opcode opcode, const std::string& name) {
    without_gil([&] { joined_job().name_opcode(opcode, name); });
  });
  module.def("join_group", [](const std::string& name) {
    return without_gil([&] { return joined_job().join_group(name); });
  });
  module.def("leave_group",
             [](const std::string& name) { without_gil([&] { joined_job().leave_group(name); }); });
  module.def("group_members", [](const std::string& name) {
    return without_gil(Interrupt::kRaises, [&] { return joined_job().group_members(name); });
  });
  module.def("accept_guest_messages", [](const std::vector<Opcode>& opcodes) {
    without_gil([&] { joined_job().accept_guest_messages(opcodes); });
  });
}

}  // namespace

void bind_messages(py::module_& module) {
  py::class_<Call>(module, "Call")
      .def_readonly("number", &Call::number)
      .def_readwrite("payload", &Call::payload)
      .def("take", &Call::take)
      .def("read_later", &Call::read_later);
  py::class_<NativeHandler>(module, "Handler")
      .def(py::init())
      .def("define", &NativeHandler::define)
      .def("types", &NativeHandler::types)
      .def("send", [](const NativeHandler& handler, int rank,
                      py::handle payload) { handler.request(rank, payload, false); })
      .def("call", [](const NativeHandler& handler, int rank, py::handle payload) {
        return std::make_unique<Call>(handler.request(rank, payload, true));
      });
  py::class_<HandlerLock>(module, "HandlerLock")
      .def(py::init())
      .def("lock", [](HandlerLock& lock) { without_gil([&] { lock.lock(); }); })
      .def("unlock", &HandlerLock::unlock);
  module.def("answered_calls", answered_calls);
  bind_tagged(module);
}

}  // namespace farside::python
