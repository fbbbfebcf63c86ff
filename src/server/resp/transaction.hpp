#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/resp/reader.hpp"
#include "server/semaphore.hpp"

namespace penstock::server::resp {

/// The commands between MULTI and EXEC, in which redis-py wraps every pipeline.
class Transaction {
 public:
  explicit Transaction(Semaphore& memory) : memory_(memory) {}

  /// False past a bound, and from then on.
  [[nodiscard]] bool add(Words words);
  /// For a client that has gone idle. Fails a transaction that holds shared memory, which others may need.
  void expire();
  /// Empty unless it has failed.
  [[nodiscard]] std::string_view fault() const { return fault_; }

  [[nodiscard]] std::int64_t size() const { return std::ssize(word_counts_); }
  [[nodiscard]] std::size_t text_bytes() const { return text_.size(); }
  void for_each(const std::function<void(Words)>& run) const;

 private:
  /// Frees the commands, which will never run.
  void fail(std::string_view cause);

  Semaphore& memory_;
  Semaphore::Permit permit_;
  std::string text_;
  std::vector<std::uint32_t> word_sizes_;
  std::vector<std::uint16_t> word_counts_;
  std::string_view fault_;
};

}  // namespace penstock::server::resp
