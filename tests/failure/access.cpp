// Tokens, TLS, limits, stray bytes and awkward names.

#include <sys/socket.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <random>

#include "bootstrap/agent_socket.hpp"
#include "farside/v1/admin.pb.h"
#include "scene.hpp"

namespace farside::test {
namespace {

ProcessOptions holding(const std::string& token) { return {{"FARSIDE_TOKEN=" + token}}; }

class TokenFile : public WithService {
 protected:
  void SetUp() override {
    control.emplace(port, Command{"--metrics", metrics.address(), "--token-file",
                                  folder.write("tokens",
                                               "s3cret-prom name=prom scopes=metrics\r\n"
                                               "s3cret-run name=run scopes=join\r\n"
                                               "s3cret-root name=root\r\n"
                                               "s3cret-eye name=eye scopes=READ\r\n"
                                               "s3cret-lab name=lab scopes=join,read "
                                               "jobs=lab-*\r\n")});
  }

  void TearDown() override { EXPECT_THAT(control->err(), Not(HasSubstr("s3cret"))); }

  void replace(const std::string& file, const std::string& text) const {
    std::filesystem::rename(folder.write("draft", text), folder.file(file));
  }
  void give_service(const std::string& text) const {
    replace("tokens", text);
    control->signal(SIGHUP);
  }

  FreePort metrics;
};

TEST_F(TokenFile, LimitsEachTokenToItsScopesAndJobs) {
  Process lab(job_named("lab-1") + puppet("join ready idle"), holding(" s3cret-lab\r\n"));
  Process other(job_named("other") + puppet("join ready idle"), holding("s3cret-root"));
  ASSERT_TRUE(lab.prints("ready") && other.prints("ready"));
  EXPECT_THAT(run(job_named("x") + puppet("join"), holding("s3cret-eye")),
              fails(1, "the token 'eye' lacks the scope 'join'"));
  EXPECT_THAT(run(job_named("x") + puppet("join"), holding("s3cret-lab")),
              fails(1, "the token 'lab' is not for job 'x'"));
  EXPECT_THAT(run(admin({"jobs"}), holding("s3cret-eye")), shows("lab-1.*other"));
  EXPECT_THAT(run(admin({"jobs"}), holding("s3cret-lab")),
              AllOf(shows("lab-1"), Not(shows("other"))));
  for (const char* command : {"status", "why", "trace", "watch"}) {
    EXPECT_THAT(run(admin({command, "other"}), holding("s3cret-lab")), fails(1, "not for job"));
  }
  EXPECT_THAT(run(admin({"abort", "other"}), holding("s3cret-lab")), fails(1, "not for job"));
  EXPECT_THAT(run(admin({"jobs"}), holding("s3cret-guess")), fails(1, "the token is wrong"));

  Process watch(admin({"watch"}), holding("s3cret-lab"));
  ASSERT_TRUE(watch.prints("running"));
  for (const char* name : {"other", "lab-1"}) {
    EXPECT_THAT(run(admin({"abort", name}), holding("s3cret-root")), shows("token 'root'"));
  }
  ASSERT_TRUE(watch.prints("aborted"));
  EXPECT_THAT(watch.out(), Not(HasSubstr("other")));
}

TEST_F(TokenFile, IsReloadedUnlessItIsBroken) {
  Process job(job_named("a") + puppet("join setup ready" + await("go") + "rounds=1 finish"),
              holding("s3cret-root"));
  ASSERT_TRUE(job.prints("ready"));
  replace("tokens", "s3cret-new\n");
  ASSERT_TRUE(control->prints("reloaded the token file"));
  EXPECT_THAT(run(admin({"jobs"}), holding("s3cret-root")), fails(1, "the token is wrong"));

  give_service("name=x s3cret-misplaced\n");
  ASSERT_TRUE(control->prints("keeping the old tokens: line 1 of"));
  EXPECT_THAT(run(admin({"jobs"}), holding("s3cret-new")), exits(0));
  folder.write("go", "");
  EXPECT_THAT(job.wait(), exits(0));
}

TEST_F(TokenFile, LosingATokenEndsItsAgentsAndWatchesAndNoOthers) {
  Process lab(job_named("lab-1") + puppet("join ready idle"), holding("s3cret-lab"));
  Process narrowed(job_named("b") + puppet("join ready idle"), holding("s3cret-run"));
  Process kept(job_named("kept") + puppet("join ready idle"), holding("s3cret-root"));
  ASSERT_TRUE(lab.prints("ready") && narrowed.prints("ready") && kept.prints("ready"));
  Process removed_watch(admin({"watch", "kept"}), holding("s3cret-eye"));
  Process kept_watch(admin({"watch"}), holding("s3cret-root"));
  ASSERT_TRUE(removed_watch.prints("running") && kept_watch.prints("running", 3));

  give_service("s3cret-root name=root\ns3cret-run name=run scopes=join jobs=a\n");
  EXPECT_THAT(removed_watch.wait(), fails(1, "the token has been removed"));
  EXPECT_TRUE(lab.prints("refuses the job: the token is wrong"));
  EXPECT_TRUE(narrowed.prints("refuses the job: the token 'run' is not for job 'b'"));
  EXPECT_TRUE(kept_watch.prints("abandoned", 2));
  EXPECT_THAT(run(admin({"jobs"}), holding("s3cret-root")), shows("^NAME[^\n]*\nkept [^\n]*\n$"));
  EXPECT_EQ(kept.err(), "");
}

TEST_F(TokenFile, OfAnAgentIsReadAgainSoItsJobOutlivesARotation) {
  const Command own{"--token-file", folder.write("own", "s3cret-run\n")};
  Process job(launch(1, own + Command{"--control", port.address(), "--job", "a"}) +
              puppet("join ready idle"));
  ASSERT_TRUE(job.prints("ready"));
  replace("own", "s3cret-second\n");
  give_service("s3cret-second\n");
  ASSERT_TRUE(job.prints("the control service is back"));
  EXPECT_THAT(run(admin({"jobs"}) + own), shows("running"));
  EXPECT_THAT(control->err(), Not(HasSubstr("abandoned")));

  control.reset();
  replace("own", "s3cret-third\n");
  control.emplace(port, own);
  once(admin({"abort", "a"}) + own, exits(0));
  EXPECT_THAT(job.wait(), fails(1, "aborted"));
}

TEST_F(TokenFile, OfAJobWithItsOwnServiceCanBeRotated) {
  const std::string name = concat("rotated-", getpid());
  const FreePort own;
  Process job(launch(1, {"--token-file", folder.write("own", "s3cret-first\n"), "--job", name,
                         "--listen", own.address()}) +
              puppet("join ready" + await("go") + "meet=a,60000 say=passed idle"));
  ASSERT_TRUE(job.prints("ready"));
  replace("own", "s3cret-second\n");
  once(cli({"jobs", "--control", own.address()}), exits(1), holding("s3cret-first"));
  folder.write("go", "");
  EXPECT_TRUE(job.prints("passed"));
  EXPECT_THAT(run(cli({"abort", name})), exits(0));
  EXPECT_THAT(job.wait(), fails(1, "aborted"));
}

TEST_F(TokenFile, DecidesWhichJobsTheMetricsName) {
  for (const char* name : {"lab-1", "other"}) {
    launchers.emplace_back(
        launch(1, {"--control", port.address(), "--job", name, "--metrics", "127.0.0.1:0"}) +
            puppet("join meet=a,60000 ready idle"),
        holding("s3cret-root"));
    ASSERT_TRUE(launchers.back().prints("ready"));
  }
  const auto lab = HasSubstr("lab-1");
  const auto other = HasSubstr("\"other\"");
  for (const char* page : {"/metrics", "/targets"}) {
    EXPECT_THAT(metrics.http_get(page), AllOf(Not(lab), Not(other)));
    EXPECT_THAT(metrics.http_get(page, "s3cret-prom"), AllOf(lab, other));
    EXPECT_THAT(metrics.http_get(page, "s3cret-lab"), AllOf(lab, Not(other)));
    EXPECT_THAT(metrics.http_get(page, "s3cret-run"), HasSubstr("lacks the scope 'metrics'"));
    EXPECT_THAT(metrics.http_get(page, "s3cret-guess"), HasSubstr("the token is wrong"));
  }
  EXPECT_THAT(metrics.http_get(), HasSubstr(R"(farside_control_jobs{state="running"} 2)"));
  EXPECT_EQ(occurrences(metrics.http_get("/targets"), "127.0.0.1:"), 2U);
  EXPECT_THAT(run(admin({"jobs"}), holding("s3cret-prom")), fails(1, "lacks the scope 'read'"));
}

class WithTls : public WithService {
 protected:
  void SetUp() override {
    if (run(shell("command -v openssl")).code != 0) GTEST_SKIP() << "openssl is not installed";
    issue("ca", {});
    issue("own", {"-CA", folder.file("ca.pem"), "-CAkey", folder.file("ca.key"), "-addext",
                  "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"});
    issue("stranger", {});
  }

  void issue(const std::string& name, const Command& flags) const {
    ASSERT_THAT(run(Command{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                            "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=" + name, "-keyout",
                            folder.file(name + ".key"), "-out", folder.file(name + ".pem")} +
                    flags),
                exits(0));
  }

  [[nodiscard]] Command showing(const std::string& name) const {
    return {"--tls-cert", folder.file(name + ".pem"), "--tls-key", folder.file(name + ".key")};
  }
  [[nodiscard]] Command trusting(const std::string& name) const {
    return {"--tls-ca", folder.file(name + ".pem")};
  }
  [[nodiscard]] Command mutual() const {
    return showing("own") + trusting("ca") + Command{"--tls-clients", "verify"};
  }

  /// Succeeds if the listener completes a handshake. In TLS 1.2 that includes its check of ours.
  Result shake_hands(const FreePort& with, const Command& flags = {}) const {
    return run(
        Command{"openssl", "s_client", "-tls1_2", "-alpn", "h2", "-connect", with.address()} +
        flags);
  }

  /// A job on two agents, the first of which listens for the other at `peer`.
  void start_secure(const Command& flags) {
    for (int index = 0; index < 2; ++index) {
      launchers.emplace_back(
          host_of(port, index, 2, 1) + flags +
          Command{"--bind", "none", "--peer-port", concat(index == 0 ? peer.number() : 0)} +
          puppet("join setup ready" + await("go") + "rounds=1 finish"));
    }
    for (Process& launcher : launchers) ASSERT_TRUE(launcher.prints("ready")) << launcher.err();
  }

  void expect_success() {
    folder.write("go", "");
    for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), fails(0, "^$"));
  }

  FreePort peer;
};

TEST_F(WithTls, TheServiceAndTheAgentsTakeOnlyEncryptedCalls) {
  control.emplace(port, showing("own"));
  start_secure(trusting("ca"));
  EXPECT_THAT(run(admin({"jobs"}) + trusting("ca")), shows("running"));
  EXPECT_THAT(run(admin({"jobs"})), shows("running")) << "the token's authority serves too";
  EXPECT_THAT(run(admin({"jobs"}) + trusting("stranger")), fails(3, "certificate verify failed"));
  EXPECT_THAT(run(admin({"jobs", "--tls-server-name", "other"}) + trusting("ca")), exits(3));
  EXPECT_THAT(shake_hands(peer), shows(R"(\.farside\.invalid)"));
  expect_success();
}

TEST_F(WithTls, MutualEveryListenerDemandsACertificate) {
  start_secure(mutual() + Command{"--embed-control"});
  EXPECT_THAT(run(admin({"jobs"}) + trusting("ca") + showing("own")), shows("running"));
  EXPECT_THAT(run(admin({"jobs"}) + trusting("ca")), fails(3, "mutual TLS"));
  EXPECT_THAT(run(admin({"jobs"}) + trusting("ca") + showing("stranger")), fails(3, "mutual TLS"));
  EXPECT_THAT(shake_hands(peer), exits(1));
  EXPECT_THAT(shake_hands(peer, {"-cert", folder.file("own.pem"), "-key", folder.file("own.key")}),
              exits(0));
  expect_success();
}

TEST_F(WithTls, MutualACallerWithoutACertificateIsAudited) {
  control.emplace(port, mutual());
  EXPECT_THAT(run(admin({"jobs"}) + trusting("ca") + showing("own"), holding("wrong")), exits(1));
  EXPECT_THAT(run(admin({"jobs"}) + trusting("ca")), exits(3));
  EXPECT_TRUE(control->prints("as it does without a certificate")) << control->err();
  EXPECT_EQ(occurrences(control->err(), "audit: refused"), 2) << control->err();
}

TEST_F(WithTls, AJobOnOneHostIsFoundAsEver) {
  const std::string name = concat("tls-", getpid());
  for (const Command& flags : {trusting("ca"), mutual()}) {
    Process job(launch(1, flags + Command{"--job", name}) + puppet("join ready idle"));
    ASSERT_TRUE(job.prints("ready")) << job.err();
    EXPECT_THAT(run(cli({"abort", name})), exits(0));
    EXPECT_THAT(job.wait(), fails(1, "aborted"));
  }
}

TEST_F(WithTls, FilesThatDoNotFitAreNamed) {
  const Command serve = cli({"control", "--listen", port.address()});
  const Command certificate{"--tls-cert", folder.file("own.pem")};
  EXPECT_THAT(run(serve + certificate), fails(2, "go together"));
  EXPECT_THAT(run(serve + certificate + Command{"--tls-key", folder.file("ca.key")}),
              fails(2, "does not belong"));
  EXPECT_THAT(run(serve + Command{"--tls-ca", folder.file("ca.key")}),
              fails(2, "no PEM certificate"));
  EXPECT_THAT(run(serve + trusting("ca")), fails(2, "needs --tls-cert"));
  EXPECT_THAT(run(serve + showing("own") + Command{"--tls-clients", "verify"}),
              fails(2, "needs --tls-ca"));
}

using Limits = WithService;

TEST_F(Limits, AreRefusedAtOnceAndByName) {
  control.emplace(port, Command{"--max-jobs", "1", "--max-job-size", "2", "--max-watches", "1"});
  EXPECT_THAT(run(job_named("big", 3) + puppet("join")), fails(1, "has 3 ranks; .* limit is 2"));
  Process job(job_named("first") + puppet("join ?meet=" + std::string(254, 'x') +
                                          ",1 ?enter=" + std::string(254, 'x') + " ready idle"));
  ASSERT_TRUE(job.prints("ready"));
  EXPECT_EQ(occurrences(job.out(), "caught 4"), 2) << job.out();
  EXPECT_THAT(run(job_named("second") + puppet("join")), fails(1, "its limit of 1 jobs"));
  Process watch(admin({"watch"}));
  ASSERT_TRUE(watch.prints("running"));
  EXPECT_THAT(run(admin({"watch"})), fails(1, "its limit of 1 watches"));
}

TEST_F(Limits, OfAllJobsTogetherAreRefusedToo) {
  control.emplace(port, Command{"--max-ranks", "3", "--max-hosts", "2"});
  Process first(job_named("first", 2) + puppet("join 0:ready idle"));
  ASSERT_TRUE(first.prints("ready"));
  EXPECT_THAT(run(job_named("big", 2) + puppet("join")), fails(1, "4 ranks, and its limit is 3"));
  Process second(job_named("second", 1) + puppet("join ready idle"));
  ASSERT_TRUE(second.prints("ready"));
  EXPECT_THAT(run(job_named("third", 1) + puppet("join")), fails(1, "its limit of 2 hosts"));
}

/// Zeros, noise, another protocol's greeting, and the start of a message that never ends.
std::vector<std::string> stray_messages() {
  std::mt19937 random(5);
  std::vector<std::string> messages{std::string(64, '\0'), std::string(64, '\xff'),
                                    "GET / HTTP/1.1\r\n\r\n",
                                    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\xff"};
  for (const std::size_t size : {1, 7, 300, 70'000}) {
    std::string& noise = messages.emplace_back(size, '\0');
    for (char& byte : noise) byte = static_cast<char>(random());
  }
  return messages;
}

using StrayBytes = WithService;

TEST_F(StrayBytes, OnAnyPortHarmNoJob) {
  const FreePort peer;
  const FreePort metrics;
  const std::string steps = "0:join 1:await=" + folder.file("join") + " 1:join setup ready" +
                            await("go") + "rounds=1 meet=a,60000 finish";
  launchers.emplace_back(host_of(port, 0, 2, 1) +
                         Command{"--embed-control", "--peer-port", concat(peer.number()),
                                 "--metrics", metrics.address()} +
                         Command{"sh", "-c", "echo $FARSIDE_AGENT; exec \"$@\"", "sh"} +
                         puppet(steps));
  launchers.emplace_back(host_of(port, 1, 2, 1) + puppet(steps));
  ASSERT_TRUE(launchers[0].prints("\n"));
  const std::string socket_name = sorted_lines(launchers[0].out()).front();

  // They stay open to the end, since a silent caller must not hold the job up either.
  std::vector<Fd> strangers;
  const auto pester = [&] {
    for (const std::string& message : stray_messages()) {
      for (const FreePort* target : std::array<const FreePort*, 3>{&port, &peer, &metrics}) {
        ASSERT_TRUE(eventually([&] { return bool(strangers.emplace_back(target->call())); }));
        send(strangers.back().get(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      }
      ASSERT_TRUE(strangers.emplace_back(bootstrap::connect_to_agent(socket_name)));
      send(strangers.back().get(), message.data(), message.size(), MSG_NOSIGNAL);
    }
    strangers.push_back(bootstrap::connect_to_agent(socket_name));
  };
  pester();
  folder.write("join", "");
  ASSERT_TRUE(launchers[0].prints("ready")) << launchers[0].err();
  pester();
  folder.write("go", "");
  const auto start = Clock::now();
  for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), fails(0, "^$"));
  expect_within(2s, start);
}

using Names = WithService;

TEST_F(Names, StayPlainTextEverywhere) {
  const std::string name = "../\x1b[2J\"a\\\nb'); DROP TABLE jobs;--{}%s\u00e9";
  const FreePort metrics;
  std::string token;
  const Command flags{"--state-dir", folder.file("state"), "--metrics", metrics.address()};
  control.emplace(port, flags);
  Process job(job_named(name, 2) + puppet("join ready 1:idle meet=\x1b[2J,60000"));
  ASSERT_TRUE(job.prints("ready", 2));
  std::ifstream(config_home() + "/farside/token") >> token;
  EXPECT_THAT(metrics.http_get("/metrics", token),
              HasSubstr("\\\"a\\\\\\nb'); DROP TABLE jobs;--{}%s\u00e9\"} 2\n"));
  std::string shown = once(admin({"why", name}), shows("in control barrier")).out;
  shown += run(admin({"status", name})).out + run(admin({"jobs"})).out;
  shown += run(admin({"abort", name, "--reason", "\x1b[2J\n"})).out;
  shown += job.wait().err;
  ASSERT_TRUE(control->prints("ended"));
  shown += control->err();
  EXPECT_GE(occurrences(shown, "DROP TABLE jobs;--{}%s\u00e9"), 7) << shown;
  EXPECT_THAT(shown, AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("\nb')"))));

  control.emplace(port, flags);
  const auto kept = from_json<v1::ListJobsResponse>(run(admin({"jobs", "-a", "-o", "json"})).out);
  ASSERT_EQ(kept.jobs_size(), 1);
  EXPECT_EQ(kept.jobs(0).name(), name);
}

TEST(UnknownVariables, GetOneWarningWithTheNearestName) {
  const ProcessOptions typo{{"FARSIDE_TRANSPROT=ucx"}};
  const auto warns = fails(0, "^farside: warning: FARSIDE_TRANSPROT [^\n]*FARSIDE_TRANSPORT\\?\n$");
  EXPECT_THAT(run_job(3, puppet("join finish"), typo), warns);
  EXPECT_THAT(run(puppet("join finish"), typo), warns);
}

}  // namespace
}  // namespace farside::test
