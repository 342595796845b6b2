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

  static void put(ClientConnection& client, const Capability& capability, std::uint64_t offset,
                  std::span<const std::int64_t> from) {
    client.transfer(capability, offset, detail::put_of(from), Strided{{from.size(), 1, 1}});
  }
  static auto refuses(ErrorCode code) {
    return testing::Throws<Error>(testing::Property(&Error::code, code));
  }

  TestMemory memory;
  Doorbell doorbell;
  ClientInbox inbox;
  Exposures exposures{{doorbell, inbox}};
  const int port = exposures.open("127.0.0.1");
};

TEST_F(Clients, ARefusalLeavesTheConnectionUsable) {
  ClientConnection client("127.0.0.1", port);
  const std::array<std::int64_t, 1> one{1};
  // More often than a rank's connection may have errors.
  for (std::size_t turn = 0; turn < OpFailures::kMaxFailures / 4; ++turn) {
    EXPECT_THAT([&] { put(client, kReader, 0, one); }, refuses(ErrorCode::kDenied));
    EXPECT_THAT([&] { put(client, kWriter, TestMemory::kBytes, one); },
                refuses(ErrorCode::kOutOfRange));
    EXPECT_THAT([&] { client.probe({7, 9}); }, refuses(ErrorCode::kDenied));
    EXPECT_THAT([&] { client.probe({8, 1}); }, refuses(ErrorCode::kStaleHandle));
    EXPECT_THAT([&] { client.send(kWriter, 4, {}, {}); }, refuses(ErrorCode::kDenied));
  }
  EXPECT_EQ(client.served(), 0U);
  put(client, kWriter, 0, one);
  EXPECT_EQ(client.atomic(kReader, 0, {.width = 8}), 1U);
  EXPECT_TRUE(client.usable());
}

TEST_F(Clients, AWriteThatIsAppliedInPartShowsAsServed) {
  ClientConnection client("127.0.0.1", port);
  const std::vector<std::int64_t> large(kChunkBytes / 4);
  EXPECT_THAT([&] { put(client, kReader, 0, large); }, refuses(ErrorCode::kDenied));
  EXPECT_EQ(client.served(), 0U);
  EXPECT_THAT([&] { put(client, kWriter, TestMemory::kBytes - kChunkBytes, large); },
              refuses(ErrorCode::kOutOfRange));
  EXPECT_EQ(client.served(), 1U);
}

TEST_F(Clients, WorkWhileTheApplicationWithdrawsAndReceives) {
  constexpr int kClients = 3;
  constexpr std::uint64_t kTurns = 300;
  std::vector<std::future<void>> clients;
  clients.reserve(kClients);
  for (int number = 0; number < kClients; ++number) {
    clients.push_back(std::async(std::launch::async, [this] {
      ClientConnection client("127.0.0.1", port);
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
        until_exposed([&] { client.atomic(kWriter, 0, {1, 0, detail::AtomicOp::kAdd, 8}); });
        until_exposed([&] { client.send(kWriter, 3, {&turn, 1}, {}); });
        if (turn % 30 != 0) continue;
        until_exposed([&] {
          client.transfer(kReader, 8, detail::get_of(std::span(result)),
                          Strided{{result.size(), 1, 1}});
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
