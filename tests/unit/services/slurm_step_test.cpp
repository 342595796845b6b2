#include "slurm/slurm_step.hpp"

#include <set>

#include "fake_agents.hpp"

namespace farside::services {
namespace {

TEST(SlurmNodeList, GivesItsFirstName) {
  EXPECT_EQ(first_node_of("n1"), "n1");
  EXPECT_EQ(first_node_of(" a-1.x,b\n"), "a-1.x");
  EXPECT_EQ(first_node_of("gpu[08-11,15],cpu1"), "gpu08");
  EXPECT_EQ(first_node_of("rack[3,1]n[2-4]-ib"), "rack3n2-ib");
  for (const char* list : {"", ",a", "n[", "n[]", "n[1", "n[a]", "n[-1]", "n]", "a b"}) {
    EXPECT_THAT([&] { first_node_of(list); }, refuses(ErrorCode::kInvalidArgument, "node list"))
        << list;
  }
}

TEST(SlurmStepKey, OpensOnePortOfOneRun) {
  const Tokens user = Tokens::parse("secret scopes=join,read", "text");
  const SlurmStep step{.job = 7, .first_node = "n1"};
  const int port = step.ports().front();
  const std::set<std::string> keys{
      step.key(user, port),
      step.key(user, port + 1),
      step.key(Tokens::parse("other", "text"), port),
      SlurmStep{.job = 8, .first_node = "n1"}.key(user, port),
      SlurmStep{.job = 7, .step = 1, .first_node = "n1"}.key(user, port),
      SlurmStep{.job = 7, .restarts = 1, .first_node = "n1"}.key(user, port),
      SlurmStep{.job = 7, .first_node = "n2"}.key(user, port)};
  EXPECT_EQ(keys.size(), 7U);

  Tokens service = user;
  service.accept_derived(step.key_purpose(port));
  for (const std::string& key : keys) {
    EXPECT_THAT(key, Not(HasSubstr("secret")));
    EXPECT_EQ(service.find("Bearer " + key).has_value(), key == step.key(user, port));
  }
  EXPECT_FALSE(service.find("Bearer " + step.key(user, port)).value().has(Scope::kAdmin));
  EXPECT_FALSE(user.find("Bearer " + step.key(user, port)));
}

TEST(SlurmStepPorts, LieInTheStatedRange) {
  for (const std::int64_t number : {0L, 99L, 67'108'863L, 4'294'967'295L}) {
    const std::vector<int> ports = SlurmStep{number, number, number}.ports();
    EXPECT_EQ(std::set(ports.begin(), ports.end()).size(), 4U);
    EXPECT_THAT(ports, testing::Each(AllOf(testing::Ge(20'000), testing::Lt(30'000))));
  }
}

}  // namespace
}  // namespace farside::services
