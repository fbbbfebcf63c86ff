#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <tuple>

#include "rules/rulebook.hpp"

namespace penstock::server {

/// Policies of one limit whose numbers come with a request. One for each thread.
///
/// Their names and `per` attributes are part of the stored format, and are never a client's to choose, since
/// a name is kept for the life of the process. A policy is valid until the next call; a plan for it keeps it
/// alive as it keeps any rules.
class AdHocPolicies {
 public:
  /// A token bucket for each `db` and `key`. Throws RulesError for numbers out of range.
  const rules::Policy& throttle(Rate rate, std::int64_t burst);
  /// A fixed window for each `descriptor`, with one spare unit. The period is one of Envoy's units.
  const rules::Policy& window(Rate rate);

 private:
  template <class MakeLimit>
  const rules::Policy& find(Rate rate, std::optional<std::int64_t> burst, MakeLimit make_limit);

  absl::flat_hash_map<std::tuple<std::int64_t, std::int64_t, std::optional<std::int64_t>>,
                      std::shared_ptr<const rules::Rulebook>>
      books_;
};

}  // namespace penstock::server
