#pragma once

namespace farside::services {

/// Makes this process thrifty with address space, and throws `Error` if its limits leave no room
/// for an agent of `ranks` ranks. gRPC would abort, and not say why. Call it before gRPC starts.
void fit_agent_to_limits(int ranks);

}  // namespace farside::services
