#include "server/resp/transaction.hpp"

#include <algorithm>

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
  const std::size_t allocated = text_.capacity() + (word_sizes_.capacity() * sizeof(std::uint32_t)) +
                                (word_counts_.capacity() * sizeof(std::uint16_t));
  const std::size_t counted = Semaphore::amount_of(permit_);
  if (text_.size() + (word_sizes_.size() * sizeof(std::uint32_t)) > max_bytes ||
      word_counts_.size() > max_commands) {
    fail("a transaction holds at most 10000 commands and 1 MiB");
  } else if (allocated > std::max(small_bytes, counted) &&
             !memory_.try_extend(permit_, allocated - counted)) {
    fail("too many large transactions are open at once");
  }
  return fault_.empty();
}

void Transaction::expire() {
  if (permit_) fail("a large transaction was left idle for too long");
}

void Transaction::fail(std::string_view cause) {
  fault_ = cause;
  std::string{}.swap(text_);
  std::vector<std::uint32_t>{}.swap(word_sizes_);
  std::vector<std::uint16_t>{}.swap(word_counts_);
  permit_.reset();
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
