#include "rules/name.hpp"

#include <mutex>
#include <string>
#include <unordered_map>

namespace penstock::rules {

Name intern(std::string_view text) {
  struct Pool {
    std::mutex mutex;
    std::unordered_map<std::string, std::size_t> ids;
  };
  // Never destroyed: an engine with static storage may still be answering while the process exits.
  static Pool& pool = *new Pool;

  const std::scoped_lock lock{pool.mutex};
  const auto entry = pool.ids.try_emplace(std::string{text}, pool.ids.size()).first;
  return {entry->first, entry->second};
}

}  // namespace penstock::rules
