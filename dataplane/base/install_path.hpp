#pragma once

#include <filesystem>

namespace farside {

/// The folder of the shared library or program that this code was linked into. An install can be
/// moved, so its other parts are found relative to this.
std::filesystem::path own_folder();

/// Loads the module at `path` under `own_folder()`, for good, and returns its `symbol`.
void* load_module(const char* path, const char* symbol);

}  // namespace farside
