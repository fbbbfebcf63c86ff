#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/quota.hpp"
#include "server/resp/reader.hpp"

namespace penstock::server::resp {

/// The commands between MULTI and EXEC, in which redis-py wraps every pipeline.
class Transaction {
 public:
  explicit Transaction(Quota& body_memory) : body_memory_(body_memory) {}

  /// False past a bound, and from then on.
  [[nodiscard]] bool add(Words words);
  /// Empty unless an add has failed.
  [[nodiscard]] std::string_view fault() const { return fault_; }

  [[nodiscard]] std::int64_t size() const { return std::ssize(word_counts_); }
  void for_each(const std::function<void(Words)>& run) const;

 private:
  Quota& body_memory_;
  Quota::Share share_;
  std::string text_;
  std::vector<std::uint32_t> word_sizes_;
  std::vector<std::uint16_t> word_counts_;
  std::string_view fault_;
};

}  // namespace penstock::server::resp
