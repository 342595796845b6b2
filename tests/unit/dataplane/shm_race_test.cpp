// Threads stand for ranks, so that ThreadSanitizer can check the orderings of the shared-memory
// transport. Bodies are written and read with plain accesses, which only those orderings protect.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <vector>

#include "base/mapping.hpp"
#include "transport/shm/inbox.hpp"
#include "transport/shm/outbox.hpp"

namespace farside::shm {
namespace {

void write_body(std::byte* body, std::size_t bytes, std::uint32_t number) {
  std::memset(body, static_cast<int>(number % 251), bytes);
  std::memcpy(body, &number, sizeof number);
}

bool is_body(const std::byte* body, std::size_t bytes, std::uint32_t number) {
  std::vector<std::byte> expected(bytes);
  write_body(expected.data(), bytes, number);
  return std::memcmp(body, expected.data(), bytes) == 0;
}

TEST(CellQueue, KeepsEachProducersOrderAndLosesNothing) {
  constexpr std::uint16_t kProducers = 4;
  constexpr std::uint32_t kMessages = 20'000;
  // Few cells, so that the queue often runs empty and each cell is used again at once.
  constexpr std::size_t kCellsEach = 3;
  constexpr std::size_t kBytes = 16;
  struct alignas(kCacheLine) Buffer {
    Cell cell;
    std::array<std::byte, kBytes> body;
  };
  std::vector<Buffer> buffers(1 + kProducers * kCellsEach);  // link 0 is no cell
  const CellSpace space(buffers.data());
  CellQueue queue{};

  std::vector<std::jthread> producers(kProducers);
  for (std::uint16_t sender = 0; sender < kProducers; ++sender) {
    producers[sender] = std::jthread([&, sender] {
      for (std::uint32_t number = 0; number < kMessages; ++number) {
        Cell& cell = buffers[1 + sender * kCellsEach + number % kCellsEach].cell;
        while (cell.lent.load(std::memory_order_acquire) != 0) std::this_thread::yield();
        cell.lent.store(1, std::memory_order_relaxed);
        cell.sender = sender;
        write_body(cell.body(), kBytes, number);
        queue.push(space, cell);
      }
    });
  }

  CellQueueReader reader(queue, space);
  std::array<std::uint32_t, kProducers> received{};
  std::uint32_t offers = 0;
  std::uint32_t wrong = 0;
  for (std::uint32_t released = 0; released < kProducers * kMessages;) {
    reader.drain(
        5,
        [&](Cell& cell) {
          if (++offers % 7 == 0) return false;  // it must be offered again
          wrong += is_body(cell.body(), kBytes, received[cell.sender]++) ? 0 : 1;
          return true;
        },
        [&](Cell& cell) {
          cell.lent.store(0, std::memory_order_release);
          ++released;
        });
    if (reader.surely_empty()) std::this_thread::yield();
  }
  EXPECT_EQ(wrong, 0U);
  EXPECT_TRUE(reader.surely_empty());
}

TEST(Ring, CarriesRecordsOfEverySizeAcrossTheWrapOfItsPositions) {
  constexpr std::uint32_t kRecords = 30'000;
  const auto size_of = [](std::uint32_t number) -> std::uint32_t {
    return 4 + number * 37 % (number % 2 == 0 ? 60 : Ring::kMaxBodyBytes - 3);
  };
  const auto ring = std::make_unique<Ring>();
  ring->consumed = UINT32_MAX - 50'000;
  RingReader reader(*ring);
  const std::jthread producer([&, writer = RingWriter(*ring)]() mutable {
    for (std::uint32_t number = 0; number < kRecords; ++number) {
      const std::uint32_t slots = Slot::count_for(size_of(number));
      Slot* slot = nullptr;
      while ((slot = writer.reserve(slots)) == nullptr) std::this_thread::yield();
      write_body(slot->body(), size_of(number), number);
      writer.publish(*slot, slots, {.payload_bytes = size_of(number)}, 0);
    }
  });

  std::uint32_t wrong = 0;
  for (std::uint32_t number = 0; number < kRecords; ++number) {
    Slot* slot = nullptr;
    while ((slot = reader.front()) == nullptr) std::this_thread::yield();
    const std::uint32_t bytes = slot->envelope.payload_bytes;
    wrong += bytes == size_of(number) && is_body(slot->body(), bytes, number) ? 0 : 1;
    reader.pop(Slot::count_for(bytes));
  }
  EXPECT_EQ(wrong, 0U);
  EXPECT_EQ(reader.front(), nullptr);
}

TEST(Ring, DoesNotTakeAnOldPayloadForARecord) {
  const auto ring = std::make_unique<Ring>();
  RingWriter writer(*ring);
  RingReader reader(*ring);
  // The second slot of this record holds what will be its stamp in the next lap.
  Slot* first = writer.reserve(2);
  const std::uint32_t signature = Slot::stamp_for(Ring::kSlots + 1);
  std::memcpy(first->body() + Slot::kBodyBytes, &signature, sizeof signature);
  writer.publish(*first, 2, {}, 0);
  reader.pop(2);
  while (writer.position() != Ring::kSlots + 1) {
    writer.publish(*writer.reserve(1), 1, {}, 0);
    reader.pop(1);
  }
  EXPECT_EQ(reader.front(), nullptr);
}

/// Numbers the messages of each pair, and gives them sizes for every kind of slot and cell.
class Mailboxes : public testing::Test {
 protected:
  static constexpr int kRanks = 24;

  class Sender {
   public:
    Sender(std::span<Mailbox> mailboxes, int self) : outbox_(mailboxes, self, Lane::kRequest) {}

    void send(int peer) {
      constexpr std::array<std::uint32_t, 7> kSizes{4, 48, 49, 8, 1088, 1089, 5000};
      const std::uint32_t number = sent_[peer]++;
      const std::uint32_t bytes = kSizes[number % kSizes.size()];
      while (!outbox_.try_send(peer, {.payload_bytes = bytes},
                               [&](std::byte* body) { write_body(body, bytes, number); })) {
        std::this_thread::yield();
      }
    }
    [[nodiscard]] bool has_ring_to(int peer) const { return outbox_.has_ring_to(peer); }

   private:
    Outbox outbox_;
    std::array<std::uint32_t, kRanks> sent_{};
  };

  /// Runs `work(sender)` on that many threads, while this one receives their `messages` in all.
  template <class Work>
  void exchange(int senders, int messages, const Work& work) {
    std::vector<std::jthread> threads(senders);
    for (int self = 0; self < senders; ++self) {
      threads[self] = std::jthread([&, self] {
        Sender sender(mailboxes_, self);
        work(sender);
      });
    }
    std::vector<Inbox> inboxes = open_inboxes();
    std::array<std::array<std::uint32_t, kRanks>, kRanks> received{};
    int wrong = 0;
    for (; messages > 0; std::this_thread::yield()) {
      for (int self = 0; self < kRanks; ++self) {
        messages -= inboxes[self].poll([&](int sender, Envelope envelope, const std::byte* body) {
          wrong += is_body(body, envelope.payload_bytes, received[self][sender]++) ? 0 : 1;
        });
      }
    }
    EXPECT_EQ(wrong, 0) << "messages came out of order, or damaged";
    EXPECT_EQ(messages, 0);
  }

  [[nodiscard]] std::vector<Inbox> open_inboxes() const {
    std::vector<Inbox> inboxes;
    inboxes.reserve(kRanks);
    for (int self = 0; self < kRanks; ++self)
      inboxes.emplace_back(mailboxes_, self, Lane::kRequest);
    return inboxes;
  }
  [[nodiscard]] std::span<Mailbox> mailboxes() const { return mailboxes_; }

 private:
  static constexpr std::size_t kBytes = kRanks * sizeof(Mailbox);
  Mapping memory_{make_memfd("mailboxes", kBytes), 0, kBytes};
  std::span<Mailbox> mailboxes_{memory_.at<Mailbox>(0), kRanks};
};

TEST_F(Mailboxes, ServeMoreBusySendersThanThereAreRings) {
  constexpr int kMessages = 1500;
  std::atomic<std::size_t> with_ring = 0;
  exchange(kRanks, kRanks * kMessages, [&](Sender& sender) {
    for (int sent = 0; sent < kMessages; ++sent) sender.send(0);
    with_ring += sender.has_ring_to(0) ? 1 : 0;
  });
  EXPECT_GT(with_ring, 0U);
  EXPECT_LT(with_ring, static_cast<std::size_t>(kRanks));
}

TEST_F(Mailboxes, DrainARingBeforeWhatFollowsItsReturn) {
  Outbox outbox(mailboxes(), 0, Lane::kRequest);
  const auto send = [&](int peer, std::uint32_t number) {
    ASSERT_TRUE(outbox.try_send(peer, {.payload_bytes = 4},
                                [&](std::byte* body) { write_body(body, 4, number); }));
  };
  std::vector<Inbox> inboxes = open_inboxes();
  std::uint32_t sent = 0;
  while (sent < 3 * Outbox::kBusyCount) send(0, sent++);
  ASSERT_TRUE(outbox.has_ring_to(0));
  for (int scattered = 0; scattered < 3 * Outbox::kReviewPeriod; ++scattered) {
    const int peer = 1 + scattered % (kRanks - 1);
    send(peer, 0);
    inboxes[peer].poll([](auto... /*message*/) {});
  }
  ASSERT_FALSE(outbox.has_ring_to(0));
  send(0, sent++);

  std::uint32_t received = 0;
  while (!inboxes[0].surely_empty()) {
    inboxes[0].poll([&](int /*sender*/, Envelope /*envelope*/, const std::byte* body) {
      EXPECT_TRUE(is_body(body, 4, received++));
    });
  }
  EXPECT_EQ(received, sent);
}

TEST_F(Mailboxes, KeepAPairsOrderWhileRingsChangeHands) {
  constexpr int kSenders = 4;
  constexpr int kRounds = 12;
  constexpr int kBurst = 300;
  // Spread so thinly that they earn no ring, for long enough that an idle ring is given back.
  constexpr int kScattered = 3 * Outbox::kReviewPeriod;
  static_assert(Outbox::kReviewPeriod / (kRanks - 1) + 1 < Outbox::kBusyCount);
  std::atomic<int> given_back = 0;
  exchange(kSenders, kSenders * kRounds * (kBurst + kScattered), [&](Sender& sender) {
    for (int round = 0; round < kRounds; ++round) {
      for (int sent = 0; sent < kBurst; ++sent) sender.send(0);
      const bool had_ring = sender.has_ring_to(0);
      for (int sent = 0; sent < kScattered; ++sent) sender.send(1 + sent % (kRanks - 1));
      if (had_ring && !sender.has_ring_to(0)) given_back.fetch_add(1, std::memory_order_relaxed);
    }
  });
  EXPECT_GT(given_back, static_cast<int>(LaneMemory::kRings)) << "no ring was used twice";
}

}  // namespace
}  // namespace farside::shm
