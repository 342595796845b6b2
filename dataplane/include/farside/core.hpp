#pragma once

// The core: untyped operations that return a status, and what an interface on top of them needs.
// The C++ API, gasnet.h and armci.h are all built on it. docs/porting.md has an overview.

#include <farside/core/address_map.hpp>
#include <farside/core/dynamic_types.hpp>
#include <farside/core/late_fence.hpp>
#include <farside/core/memory.hpp>
#include <farside/core/messages.hpp>
#include <farside/core/report.hpp>
#include <farside/core/request_queue.hpp>
#include <farside/core/status.hpp>
#include <farside/farside.hpp>
