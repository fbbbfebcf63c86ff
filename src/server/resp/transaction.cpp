#include "server/resp/transaction.hpp"

namespace penstock::server::resp {
namespace {

constexpr std::size_t max_commands = 10'000;
constexpr std::size_t max_bytes = std::size_t{1} << 20U;
/// A transaction this small is not worth counting against the shared bound.
constexpr std::size_t small_bytes = 16384;

}  // namespace

bool Transaction::add(Words words) {
  if (!fault_.empty()) return false;
  word_counts_.push_back(static_cast<std::uint16_t>(words.size()));
  for (const std::string_view word : words) {
    text_ += word;
    word_sizes_.push_back(static_cast<std::uint32_t>(word.size()));
  }
  const std::size_t bytes = text_.size() + word_sizes_.size() * sizeof(std::uint32_t);
  if (bytes > small_bytes && !share_) {
    share_ = body_memory_.take(max_bytes);
    if (!share_) fault_ = "too many large transactions are open at once";
  }
  if (bytes > max_bytes || word_counts_.size() > max_commands) {
    fault_ = "a transaction holds at most 10000 commands and 1 MiB";
  }
  return fault_.empty();
}

void Transaction::for_each(const std::function<void(Words)>& run) const {
  std::string_view rest = text_;
  auto size = word_sizes_.begin();
  std::vector<std::string_view> words;
  for (const std::uint16_t count : word_counts_) {
    for (words.clear(); words.size() < count; rest.remove_prefix(*size++))
      words.push_back(rest.substr(0, *size));
    run(words);
  }
}

}  // namespace penstock::server::resp
