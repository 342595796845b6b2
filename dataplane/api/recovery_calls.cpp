// The library's side of the calls in team.hpp and job.hpp for a job that survives lost hosts.

#include "api/entry.hpp"

namespace farside {
namespace {

Runtime& enter_surviving(const char* action) {
  Runtime& runtime = enter(action);
  if (!runtime.settings.survives) {
    fail(ErrorCode::kMisuse, action,
         " in a job that ends with its first failure; give join() the option `survive`");
  }
  return runtime;
}

}  // namespace

Agreement Team::agree(bool consent) const {
  Runtime& runtime = enter_surviving("agree");
  return runtime.recovery.agree(runtime.teams.find(key_, "agree"), consent);
}

void Team::revoke() const {
  Runtime& runtime = enter_surviving("revoke");
  runtime.recovery.revoke(runtime.teams.find(key_, "revoke").collectives->key());
}

Team Team::shrink() const {
  Runtime& runtime = enter_surviving("shrink");
  return handle_of(*runtime.recovery.shrink(runtime.teams.find(key_, "shrink")).collectives);
}

Team Job::regrow() const {
  return handle_of(*enter_surviving("regrow").recovery.regrow().collectives);
}

std::vector<int> Job::acknowledge_losses() const {
  return enter("acknowledge_losses").recovery.acknowledge_losses();
}

bool Job::is_replacement() const { return runtime_for("is_replacement").losses.is_replacement(); }

int Job::waiting_hosts() const { return runtime_for("waiting_hosts").agent.waiting_hosts(); }

}  // namespace farside
