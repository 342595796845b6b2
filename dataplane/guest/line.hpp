#pragma once

#include <chrono>
#include <cstdint>
#include <farside/detail/atomic_op.hpp>
#include <farside/layout.hpp>
#include <span>
#include <string>

#include "base/bytes.hpp"
#include "base/fd.hpp"
#include "guest/protocol.hpp"

namespace farside {

/// A guest's connection to one rank. Its calls block, and are complete at the rank on return.
///
/// They throw the rank's `Error`, and the request that it refused has then changed nothing. With
/// `kUnreachable` the line is of no more use, and the last request may or may not have been
/// applied.
class GuestLine {
 public:
  /// How long a rank may be silent.
  static constexpr std::chrono::seconds kPatience{10};

  GuestLine(const std::string& host, int port);

  /// Between calls: false if it has failed, or the rank has closed it.
  [[nodiscard]] bool usable() const;

  /// How many requests the rank has done. A transfer can take several.
  [[nodiscard]] std::uint64_t served() const noexcept { return served_; }

  void probe(const GuestPass& pass);
  /// `offset` is in bytes from the start of the rank's part.
  void transfer(const GuestPass& pass, std::uint64_t offset, const detail::Transfer& transfer,
                const Layout& layout);
  /// Returns the earlier value.
  std::uint64_t atomic(const GuestPass& pass, std::uint64_t offset, const detail::AtomicCall& call);
  void send(const GuestPass& pass, std::uint32_t opcode, std::span<const std::uint64_t> words,
            Bytes data);

 private:
  /// Sends a request whose data is in up to three parts, and fills `answer`.
  void ask(const GuestPass& pass, GuestVerb verb, const std::array<Bytes, 3>& data,
           std::span<std::byte> answer);
  [[noreturn]] void lose(const std::string& why);

  Fd socket_;
  std::uint64_t served_ = 0;
};

}  // namespace farside
