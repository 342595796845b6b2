// Both ends of a gateway's connection to a rank, in one process, so that ThreadSanitizer sees both.

#include <sys/socket.h>

#include <future>

#include "exposure/client_connection.hpp"
#include "exposure/exposures.hpp"
#include "simulated_job.hpp"

namespace farside::test {
namespace {

class Clients : public testing::Test {
 protected:
  static constexpr Capability kReader{7, 1};
  static constexpr Capability kWriter{7, 2};

  Clients() { expose(); }
  void expose() {
    exposures.add({.name = "cells",
                   .handle = 7,
                   .read_key = 1,
                   .write_key = 2,
                   .writable = true,
                   .element = {detail::ElementType::kInt64, 8},
                   .window = memory.window,
                   .opcodes = {3}});
  }

  /// Waits for the request, and throws its error.
  static void done(ClientConnection& client, SeqNo request) {
    if (const auto error = client.finish(request).error) throw Error(*error);
  }
  [[nodiscard]] static SeqNo put(ClientConnection& client, const Capability& capability,
                                 std::uint64_t offset, std::span<const std::int64_t> from) {
    return client.transfer(capability, offset, detail::put_of(from), Strided{{from.size(), 1, 1}});
  }
  static std::uint64_t atomic(ClientConnection& client, const Capability& capability,
                              std::uint64_t offset, const detail::AtomicCall& call) {
    std::uint64_t earlier = 0;
    done(client, client.atomic(capability, offset, call, earlier));
    return earlier;
  }
  static auto refused(ErrorCode code, bool applied = false) {
    return testing::FieldsAre(testing::Optional(testing::Property(&Error::code, code)), applied);
  }

  TestMemory memory;
  Doorbell doorbell;
  ClientInbox inbox;
  telemetry::Counter refused_handshakes;
  Exposures exposures{{doorbell, inbox, refused_handshakes}};
  const ClientListener& listener = exposures.open("127.0.0.1");
  const ClientPort port{"127.0.0.1", listener.port(), listener.secrets().writer, true};
};

TEST_F(Clients, ARefusalLeavesTheConnectionUsable) {
  using enum ErrorCode;
  ClientConnection client(port);
  const std::array<std::int64_t, 1> one{1};
  // More often than a rank's connection may have errors.
  for (std::size_t turn = 0; turn < OpFailures::kMaxFailures / 4; ++turn) {
    const std::vector<std::pair<SeqNo, ErrorCode>> in_flight{
        {put(client, kReader, 0, one), kDenied},
        {put(client, kWriter, TestMemory::kBytes, one), kOutOfRange},
        {client.probe({7, 9}), kDenied},
        {client.probe({8, 1}), kStaleHandle},
        {client.send(kWriter, 4, {}, {}), kDenied}};
    const SeqNo good = client.probe(kReader);
    for (const auto& [request, code] : in_flight)
      EXPECT_THAT(client.finish(request), refused(code));
    done(client, good);
  }
  EXPECT_THAT([&] { atomic(client, kWriter, 1, {.width = 8}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("not aligned")));
  EXPECT_THAT([&] { atomic(client, kWriter, UINT64_MAX - 7, {.width = 8}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("outside this rank's")));
  done(client, put(client, kWriter, 0, one));
  EXPECT_EQ(atomic(client, kReader, 0, {.width = 8}), 1U);
  EXPECT_EQ(client.load(), 0);
}

TEST_F(Clients, AWriteThatIsAppliedInPartSaysSo) {
  ClientConnection client(port);
  const std::vector<std::int64_t> large(kChunkBytes / 4);
  const SeqNo denied = put(client, kReader, 0, large);
  const SeqNo cut_short = put(client, kWriter, TestMemory::kBytes - kChunkBytes, large);
  EXPECT_THAT(client.finish(cut_short), refused(ErrorCode::kOutOfRange, true));
  EXPECT_THAT(client.finish(denied), refused(ErrorCode::kDenied));
}

TEST_F(Clients, WithoutTheSecretNothingIsSentOrApplied) {
  const std::array<std::int64_t, 1> one{1};
  for (const Secret& secret : {Secret{}, listener.secrets().reader}) {
    ClientConnection client({port.host, port.port, secret, true});
    EXPECT_THAT(client.finish(put(client, kWriter, 0, one)), refused(ErrorCode::kUnreachable));
    EXPECT_EQ(client.load(), std::nullopt);
  }
  ClientConnection reader({port.host, port.port, listener.secrets().reader, false});
  EXPECT_EQ(atomic(reader, kReader, 0, {.width = 8}), 0U);
  EXPECT_EQ(refused_handshakes.get(), 2U);
}

TEST_F(Clients, StrangersPushOutNoClient) {
  ClientConnection client(port);
  done(client, client.probe(kReader));
  std::deque<tcp::SocketStream> strangers;
  for (std::size_t count = 0; count < 3 * ClientListener::kMaxClients; ++count) {
    tcp::SocketStream& stranger = strangers.emplace_back(port.host, port.port);
    while (stranger.write(bytes_of(tcp::LengthPrefix::of(100))) == 0) continue;
  }
  // This one is accepted after all of them.
  ClientConnection late(port);
  done(late, late.probe(kReader));
  done(client, client.probe(kReader));
  EXPECT_GE(refused_handshakes.get(), strangers.size() - ClientListener::kMaxHandshakes);
}

TEST_F(Clients, ASlowReaderGetsNothingThatWasWrittenAfterAWithdraw) {
  ClientConnection client(port);
  done(client, client.probe(kReader));
  std::vector<std::int64_t> result(8192, -1);
  const SeqNo get = client.transfer(kReader, 0, detail::get_of(std::span(result)),
                                    Strided{{result.size(), 1, 1}});
  const SeqNo message = client.send(kWriter, 3, {}, {});
  while (inbox.take().empty()) continue;
  exposures.remove(7);
  std::fill(memory.bytes.begin(), memory.bytes.end(), std::byte{1});
  done(client, get);
  done(client, message);
  EXPECT_THAT(result, testing::Each(0));
}

TEST_F(Clients, WorkWhileTheApplicationWithdrawsAndReceives) {
  constexpr int kClients = 3;
  constexpr std::uint64_t kTurns = 300;
  // Two of the threads share one.
  std::array connections{ClientConnection(port), ClientConnection(port)};
  std::vector<std::future<void>> clients;
  clients.reserve(kClients);
  for (int number = 0; number < kClients; ++number) {
    clients.push_back(std::async(std::launch::async, [&client = connections[number % 2]] {
      std::vector<std::int64_t> result(40'000);
      const auto until_exposed = [](const auto& call) {
        for (;;) {
          try {
            return call();
          } catch (const Error& error) {
            if (error.code() != ErrorCode::kStaleHandle) throw;
          }
        }
      };
      for (std::uint64_t turn = 0; turn < kTurns; ++turn) {
        until_exposed([&] { atomic(client, kWriter, 0, {1, 0, detail::AtomicOp::kAdd, 8}); });
        until_exposed([&] { done(client, client.send(kWriter, 3, {&turn, 1}, {})); });
        if (turn % 30 != 0) continue;
        until_exposed([&] {
          done(client, client.transfer(kReader, 8, detail::get_of(std::span(result)),
                                       Strided{{result.size(), 1, 1}}));
        });
        EXPECT_EQ(std::count(result.begin(), result.end(), 0), std::ssize(result));
      }
    }));
  }
  std::size_t messages = 0;
  const auto running = [](const std::future<void>& client) {
    return client.wait_for(std::chrono::microseconds(200)) != std::future_status::ready;
  };
  while (std::any_of(clients.begin(), clients.end(), running)) {
    exposures.remove(7);
    // No client may see this.
    std::fill_n(&memory.bytes[8], 1000, std::byte{1});
    messages += inbox.take().size();
    std::fill_n(&memory.bytes[8], 1000, std::byte{0});
    expose();
  }
  for (std::future<void>& client : clients) client.get();
  exposures.remove(7);
  EXPECT_EQ(messages + inbox.take().size(), kClients * kTurns);
  EXPECT_EQ(load<std::uint64_t>(memory.bytes.data()), kClients * kTurns);
}

}  // namespace
}  // namespace farside::test
