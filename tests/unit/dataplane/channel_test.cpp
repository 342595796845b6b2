#include "bootstrap/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "refusal.hpp"

namespace farside::bootstrap {
namespace {

/// One message of every kind, with some text in each field that holds text.
std::vector<Message> every_message() {
  const auto fill = []<class Field>(Field& field) {
    if constexpr (std::is_same_v<Field, std::string>) field = std::string("a\0b", 3);
  };
  const auto filled = [&](auto body) {
    std::apply([&](auto&... fields) { (fill(fields), ...); }, body.fields());
    return Message(body);
  };
  return [&]<class... Kinds>(const std::variant<Kinds...>& /*any*/) {
    return std::vector{filled(Kinds{})...};
  }(Message{});
}

bool malformed(const std::string& bytes) {
  return refused([&] { return decode(bytes); }, ErrorCode::kInvalidArgument, "malformed");
}

std::pair<Channel, Channel> connected_channels() {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
  return {Channel(Fd(ends[0])), Channel(Fd(ends[1]))};
}

TEST(ChannelCodec, KeepsEveryKindOfMessage) {
  for (const Message& message : every_message()) {
    EXPECT_EQ(encode(decode(encode(message))), encode(message));
  }
  Ended ended{.orderly = true, .exit_code = 7, .rank = -1, .message = "over"};
  EXPECT_EQ(std::get<Ended>(decode(encode(ended))).fields(), ended.fields());
}

TEST(ChannelCodec, RefusesEveryTruncationAndExtraBytes) {
  for (const Message& message : every_message()) {
    const std::string bytes = encode(message);
    for (std::size_t length = 0; length < bytes.size(); ++length) {
      EXPECT_TRUE(malformed(bytes.substr(0, length))) << message.index() << " cut at " << length;
    }
    EXPECT_TRUE(malformed(bytes + 'x')) << message.index();
  }
}

TEST(ChannelCodec, RefusesAnUnknownKindAndALengthPastTheEnd) {
  std::string unknown = encode(Finish{});
  unknown[0] = static_cast<char>(std::variant_size_v<Message>);
  EXPECT_TRUE(malformed(unknown));
  EXPECT_TRUE(malformed(encode(Fail{"cause"}).replace(4, 4, "\xff\xff\xff\xff")));
}

TEST(ChannelCodec, ReadsTheVersionOfAHelloFromAnotherProtocol) {
  const std::string bytes =
      encode(Hello{.protocol = kProtocolVersion + 1, .library_version = "9.9"}) + "new fields";
  const auto hello = std::get<Hello>(decode(bytes));
  EXPECT_EQ(hello.protocol, kProtocolVersion + 1);
  EXPECT_EQ(hello.library_version, "9.9");
}

TEST(Channel, CarriesDescriptorsAndTellsWhenTheOtherEndHasGone) {
  auto [ours, theirs] = connected_channels();
  ASSERT_TRUE(ours.send(Finish{}));  // never read, which must not cost the message below
  const Fd file = make_memfd("test", 1234);
  ASSERT_TRUE(theirs.send(Exit{3}, {file.get()}));
  theirs = Channel(Fd());

  const Received received = ours.receive().value_or(Received{});
  EXPECT_EQ(std::get<Exit>(received.message).code, 3);
  ASSERT_EQ(received.descriptors.size(), 1U);
  EXPECT_EQ(lseek(received.descriptors[0].get(), 0, SEEK_END), 1234);
  EXPECT_FALSE(ours.receive().has_value());
  EXPECT_FALSE(ours.send(Finish{}));
}

TEST(Channel, RefusesAMessageThatIsTooLarge) {
  const auto ends = connected_channels();
  EXPECT_TRUE(refused([&] { ends.first.send(Fail{std::string(kMaxMessageBytes, 'x')}); },
                      ErrorCode::kTooLarge, "the limit is"));
}

}  // namespace
}  // namespace farside::bootstrap
