#include "server/ad_hoc_policies.hpp"

#include <utility>

namespace penstock::server {
namespace {

/// Past this they are all forgotten, which costs the time to make them again and loses no count.
constexpr std::size_t max_policies = 4096;

}  // namespace

template <class MakeLimit>
const rules::Policy& AdHocPolicies::find(Rate rate, std::optional<std::int64_t> burst, MakeLimit make_limit) {
  const std::tuple numbers{rate.count, rate.period.count(), burst};
  auto found = books_.find(numbers);
  if (found == books_.end()) {
    auto book = std::make_shared<const rules::Rulebook>(make_limit());
    if (books_.size() == max_policies) books_.clear();
    found = books_.emplace(numbers, std::move(book)).first;
  }
  const rules::Rulebook& book = *found->second;
  return *book.find(book.limits().front().name.id);
}

const rules::Policy& AdHocPolicies::throttle(Rate rate, std::int64_t burst) {
  return find(rate, burst, [&] {
    return rules::Limit{{.name = "CL.THROTTLE",
                         .rate = rate,
                         .burst = burst,
                         .per = {"db", "key"},
                         .on_store_error = OnStoreError::local}};
  });
}

const rules::Policy& AdHocPolicies::window(Rate rate) {
  return find(rate, std::nullopt, [&] {
    rules::Limit limit{{.name = "envoy:ratelimit",
                        .rate = {rate.count + 1, rate.period},
                        .algorithm = Algorithm::fixed_window,
                        .per = {"descriptor"},
                        .on_store_error = OnStoreError::local}};
    limit.spare = 1;
    return limit;
  });
}

}  // namespace penstock::server
