#pragma once

#include <farside/job.hpp>

// How a node leaves: by its own gasnet_exit, exit() or return from main, or after another node.
namespace farside::gasnet {

using SignalHandler = void (*)(int);
SignalHandler sigquit_handler();

/// For `JoinOptions::on_end`.
void on_job_end(const Ending& ending);

/// Collective, right after `join`: hooks the process's exit and the signals that would end it.
void prepare_to_leave(const Job& job, SignalHandler before_join);

/// For a thread whose call has found the job ended.
[[noreturn]] void follow_ended_job();

/// Whether this node is on its way out, so that the client's handlers must not run any more.
bool leaving();

}  // namespace farside::gasnet
