#include "store/redis/redis_store.hpp"

#include <fmt/core.h>

#include <utility>

#include "store/redis/redis_lane.hpp"

namespace penstock::store {
namespace {

constexpr std::chrono::seconds quiet_time{10};
constexpr std::size_t max_warnings = 1000;

std::function<Steady::time_point()> steady_from(const Clock& clock) {
  if (!clock) return Steady::now;
  return [clock] { return Steady::time_point{clock().time_since_epoch()}; };
}

}  // namespace

RedisStore::RedisStore(Settings settings)
    : Store(std::make_shared<Incidents>(settings.log)),
      settings_(std::move(settings)),
      spent_keys_(steady_from(settings_.clock)),
      fallback_(settings_.expected_nodes, settings_.max_keys, settings_.clock, incidents()) {}

std::optional<Decision> RedisStore::try_apply(const Plan& plan) {
  if (plan.action() >= Action::release) return fallback_.use_ticket(plan.demand());
  for (const Claim& claim : plan.claims()) fallback_.census().note_use(claim.limit->name);
  if (Stock::deals_with(plan.demand())) {
    if (std::optional<Decision> decision = stock_.take(plan.claims().front(), spent_keys_.now()))
      return decision;
  }
  if (plan.action() == Action::take) return spent_keys_.refusal(plan.demand());
  // So that a check made right behind it is not judged on the state before it.
  for (const Claim& claim : plan.claims()) spent_keys_.forget(claim.key);
  return std::nullopt;
}

Decision RedisStore::without_redis(const Task& task, Fallback::Progress progress) {
  PerClaim<KeyId> keys;
  for (std::size_t i = 0; i < task.demand.claims.size(); ++i) keys.push_back(task.key(i));
  return fallback_.apply(*task.book, task.demand, {keys.data(), keys.size()}, progress);
}

Decision RedisStore::refuse_as_overload(std::string_view cause) {
  incidents()->note(Incident::overload, [&] {
    return fmt::format(
        "requests are refused as unavailable, since {}; add capacity, or raise --store-timeout", cause);
  });
  return overloaded();
}

std::unique_ptr<Lane> RedisStore::open_lane(boost::asio::io_context& loop) {
  return std::make_unique<RedisLane>(*this, loop);
}

Wellbeing RedisStore::wellbeing() const {
  const std::scoped_lock lock{report_mutex_};
  const Steady::duration away = trouble_.empty() ? time_away_ : time_away_ + (Steady::now() - trouble_since_);
  return {
      trouble_, std::chrono::floor<std::chrono::microseconds>(away), {warnings_.begin(), warnings_.end()}};
}

void RedisStore::report(const redis::Health& health) {
  const std::string trouble = health.status == redis::Status::ready
                                  ? ""
                                  : fmt::format("Redis at {} is unavailable: {}", health.place, health.cause);
  const std::scoped_lock lock{report_mutex_};
  if (!trouble_.empty()) time_away_ += Steady::now() - trouble_since_;
  trouble_since_ = Steady::now();
  trouble_ = trouble;
  if (trouble == reported_) return;
  // A fault that hits only some calls would otherwise log twice for each of them.
  if (!trouble.empty()) {
    if (trouble == last_trouble_ && Steady::now() < last_trouble_at_ + quiet_time) return;
    last_trouble_ = trouble;
    last_trouble_at_ = Steady::now();
  }
  reported_ = trouble;
  if (trouble.empty()) {
    settings_.log(LogLevel::info, fmt::format("Redis at {} is answering", health.place));
  } else {
    settings_.log(LogLevel::error, trouble);
  }
}

void RedisStore::warn_of_eviction(const redis::Address& server, std::string_view policy) {
  warn(fmt::format(
      "warning: Redis at {} has maxmemory-policy {}, and a key that it evicts gets its whole limit back; "
      "set noeviction",
      server.text(), policy));
}

void RedisStore::warn(const std::string& warning) {
  const std::scoped_lock lock{report_mutex_};
  if (warnings_.size() < max_warnings && warnings_.insert(warning).second)
    settings_.log(LogLevel::error, warning);
}

}  // namespace penstock::store
