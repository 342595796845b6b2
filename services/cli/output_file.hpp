#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace farside::cli {

/// A regular file is replaced only once all of the new one is there, and keeps its permissions.
/// `-` is standard output. A process has one at a time. Its calls throw `Error`.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view data) const;
  void commit() const;

 private:
  std::string action_;
  std::string path_;
  std::string draft_;
  std::FILE* file_ = stdout;
};

}  // namespace farside::cli
