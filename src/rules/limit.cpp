#include "rules/limit.hpp"

#include <absl/container/node_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "rules/limit_checks.hpp"
#include "rules/overrides.hpp"

namespace penstock::rules {
namespace {

using algorithms::Bucket;
using algorithms::BucketKind;
using algorithms::Micros;
using algorithms::Share;
using algorithms::Slots;
using algorithms::Window;
using namespace std::chrono_literals;

constexpr Micros default_leaky_wait = 10s;
constexpr Micros default_ticket_ttl = 30s;
/// A limit whose period, or time to refill, is longer than this is a quota.
constexpr Micros longest_short_period = 1h;

LimitRule checked(LimitRule rule) {
  check_limit(rule);
  return rule;
}

Micros wait_of(const LimitRule& rule) {
  return rule.max_wait.value_or(rule.algorithm == Algorithm::leaky_bucket ? default_leaky_wait : 0us);
}

decltype(Limit::settings) settings_of(const LimitRule& rule) {
  if (rule.concurrency) return Slots{*rule.concurrency, rule.ticket_ttl.value_or(default_ticket_ttl)};
  if (!counts(rule.rate)) return Window{};
  switch (rule.algorithm) {
    case Algorithm::token_bucket:
      return Bucket{BucketKind::token, rule.rate, capacity(rule), wait_of(rule)};
    case Algorithm::leaky_bucket:
      return Bucket{BucketKind::leaky, rule.rate, capacity(rule), wait_of(rule)};
    case Algorithm::sliding_log:
      return Window::log(rule.rate);
    case Algorithm::sliding_window:
      return Window::sliding(rule.rate);
    case Algorithm::fixed_window:
      break;
  }
  return rule.starts == WindowStart::first_request ? Window::from_first_request(rule.rate)
                                                   : Window::fixed(rule.rate, rule.utc_offset.value_or(0min));
}

/// What a reserve is a share of: the most that can be admitted at once.
std::int64_t room_in(const LimitRule& rule) {
  if (rule.concurrency) return *rule.concurrency;
  if (!counts(rule.rate)) return 0;
  if (rule.algorithm != Algorithm::leaky_bucket) return capacity(rule);
  return std::min(capacity(rule), algorithms::refilled_in(rule.rate, wait_of(rule)) + 1);
}

std::array<std::int64_t, 3> kept_in(const LimitRule& rule) {
  if (!rule.reserve) return {};
  const auto part = [&](double fraction) {
    return room_in(rule) * Share::of(fraction).millionths / Share::whole;
  };
  return {part(rule.reserve->critical) + part(rule.reserve->normal), part(rule.reserve->critical), 0};
}

LimitRule at_size(const LimitRule& original, const Size& size) {
  LimitRule rule = core_of(original);
  if (rule.concurrency) {
    rule.concurrency = size.concurrency.value_or(*rule.concurrency);
    return rule;
  }
  rule.rate = size.rate;
  rule.burst.reset();
  if (!counts(rule.rate)) return rule;
  if (rule.algorithm == Algorithm::sliding_log)
    rule.rate.count = std::min(rule.rate.count, algorithms::max_log_entries);
  if (size.burst && is_bucket(rule))
    rule.burst = std::min(*size.burst, algorithms::refilled_in(rule.rate, algorithms::max_refill_time));
  return rule;
}

bool is_quota(const LimitRule& rule) {
  if (rule.concurrency || !counts(rule.rate)) return false;
  return rule.rate.period > longest_short_period ||
         capacity(rule) > algorithms::refilled_in(rule.rate, longest_short_period);
}

OnStoreError outage_mode_of(const LimitRule& rule) {
  if (rule.on_store_error != OnStoreError::automatic) return rule.on_store_error;
  return is_quota(rule) ? OnStoreError::deny : OnStoreError::local;
}

std::vector<std::string> tested_by(const LimitRule& rule) {
  std::vector<std::string> names;
  const auto add = [&](const std::vector<Condition>& conditions) {
    for (const Condition& condition : conditions) {
      if (std::ranges::count(names, condition.attribute) == 0) names.push_back(condition.attribute);
    }
  };
  add(rule.when);
  for (const OverrideRule& change : rule.overrides) add(change.when);
  return names;
}

/// Part of the stored format. No part can hold a newline, so no two limits' signatures run together.
std::string signature_of(const LimitRule& rule, const std::vector<std::string>& per) {
  const Micros window = is_bucket(rule) ? 0us : rule.rate.period;
  return fmt::format("{}\n{}\n{}\n{}\n", rule.name,
                     rule.concurrency ? "concurrency" : to_string(rule.algorithm), window.count(),
                     fmt::join(per, ","));
}

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

}  // namespace

std::string_view to_string(Algorithm algorithm) {
  return std::ranges::find(algorithm_names, algorithm, [](const auto& entry) { return entry.second; })->first;
}

std::vector<std::string> sorted(std::vector<std::string> names) {
  std::ranges::sort(names);
  return names;
}

struct Limit::Sizes {
  using Entry = std::pair<const Size, Limit>;

  std::mutex mutex;
  absl::node_hash_map<Size, Limit> all;
  /// Spares the lock for the few sizes that are in use at one time.
  std::array<std::atomic<const Entry*>, 8> recent{};
};

Limit::Limit(Derived /*unchecked*/, LimitRule source)
    : rule(std::move(source)),
      name(intern(rule.name)),
      settings(settings_of(rule)),
      per(sorted(rule.per)),
      signature(signature_of(rule, per)),
      signature_id(intern(signature).id),
      serial(next_serial()),
      outage_mode(outage_mode_of(rule)),
      kept_(kept_in(rule)),
      sizes_(std::make_unique<Sizes>()) {
  if (bucket() == nullptr || !waits()) return;
  LimitRule impatient = core_of(rule);
  impatient.max_wait = 0us;
  Limit twin{Derived{}, std::move(impatient)};
  // Otherwise it would take the requests that are waiting for use left over from a larger size.
  std::get<Bucket>(twin.settings).holds = bucket()->holds;
  without_wait = std::make_unique<const Limit>(std::move(twin));
}

Limit::Limit(LimitRule source) : Limit(Derived{}, checked(std::move(source))) {
  when = {rule.when.begin(), rule.when.end()};
  tested = tested_by(rule);
  if (!rule.overrides.empty()) overrides = std::make_unique<const Overrides>(rule);
  if (rule.ban && !rule.shadow) {
    ban = guard("ban", algorithms::Ban{rule.ban->after, rule.ban->within, rule.ban->length,
                                       rule.ban->max.value_or(rule.ban->length)});
  }
  if (!rule.fair_by.empty()) {
    fairness = {guard("marks of " + rule.fair_by, algorithms::Fairness{false}),
                guard("mark of " + rule.fair_by, algorithms::Fairness{true})};
  }
  for (const auto& [tenant, weight] : rule.weights)
    weights_.emplace(tenant, std::llround(weight * algorithms::unit_weight));
  plain = !overrides && !ban && !fairness.front() && !rule.shadow && rule.adapt.empty();

  const auto is_lost = [&](Priority priority) {
    return class_of(priority) == priority && band_of(priority) == 0;
  };
  if ((is_lost(Priority::critical) || is_lost(Priority::normal)) && room_in(rule) > 0 && !overrides &&
      rule.adapt.empty()) {
    Checker{InvalidRule::Kind::limit, rule.name}.fail(
        "reserve", fmt::format("that share of {} rounds down to nothing; reserve more", room_in(rule)));
  }
}

Limit::Limit(Limit&& other) noexcept = default;
Limit::~Limit() = default;

/// Its key leaves out the algorithm, so that a ban outlasts a change of that.
std::unique_ptr<const Limit> Limit::guard(std::string_view role, decltype(settings) kind) const {
  Limit made{Derived{}, core_of(rule)};
  made.settings = kind;
  // The size in force decides whether the limit is a quota, and its guards serve every size.
  if (rule.on_store_error == OnStoreError::automatic) made.outage_mode = OnStoreError::local;
  made.signature = fmt::format("{}\n{}\n\n{}\n", rule.name, role, fmt::join(per, ","));
  made.signature_id = intern(made.signature).id;
  if (std::holds_alternative<algorithms::Fairness>(kind) && std::get<algorithms::Fairness>(kind).of_a_tenant)
    made.per.push_back(rule.fair_by);
  return std::make_unique<const Limit>(std::move(made));
}

Limit Limit::probes(LimitRule source) {
  Limit limit{std::move(source)};
  std::get<Slots>(limit.settings).are_probes = true;
  return limit;
}

const Limit& Limit::of_ticket(bool probe) {
  // Never destroyed, like the names.
  static const Limit& slots = *new Limit{{.name = "slots", .concurrency = 1}};
  static const Limit& probes = *new Limit{Limit::probes({.name = "probes", .concurrency = 1})};
  return probe ? probes : slots;
}

Limit Limit::share(std::int64_t nodes) const {
  Limit part{Derived{}, core_of(rule)};
  LimitRule& smaller = part.rule;
  const std::int64_t whole = std::max<std::int64_t>(size() - spare, 1);
  const std::int64_t part_size = std::min(std::max<std::int64_t>(whole / nodes, 1) + spare, size());
  if (rule.concurrency) {
    smaller.concurrency = part_size;
  } else if (is_bucket(rule)) {
    smaller.burst = part_size;
    smaller.rate.period *= nodes;
  } else {
    // A window counts whole units, so a share of less than one gets a longer period instead.
    smaller.rate = {part_size,
                    std::max(rule.rate.period, (rule.rate.period * nodes + Micros{whole - 1}) / whole)};
  }
  part.settings = settings_of(smaller);
  part.kept_ = kept_in(smaller);
  if (auto* bucket = std::get_if<Bucket>(&part.settings))
    bucket->ceiling = std::max(bucket->ceiling, part_size);
  return part;
}

const Limit& Limit::resized(const Size& size) const {
  if (size == own_size()) return *this;
  const auto count = static_cast<std::uint64_t>(size.concurrency.value_or(size.rate.count));
  std::atomic<const Sizes::Entry*>& recent = sizes_->recent[(count * 0x9e3779b97f4a7c15) >> 61U];
  const Sizes::Entry* entry = recent.load(std::memory_order_acquire);
  if (entry != nullptr && entry->first == size) return entry->second;

  const std::scoped_lock lock{sizes_->mutex};
  auto found = sizes_->all.find(size);
  if (found == sizes_->all.end())
    found = sizes_->all.emplace(size, Limit{Derived{}, at_size(rule, size)}).first;
  recent.store(&*found, std::memory_order_release);
  return found->second;
}

Priority Limit::class_of(Priority priority) const {
  if (!rule.reserve) return Priority::low;
  if (priority == Priority::critical && rule.reserve->critical == 0) priority = Priority::normal;
  return priority == Priority::normal && rule.reserve->normal == 0 ? Priority::low : priority;
}

std::int64_t Limit::band_of(Priority priority) const {
  const auto lowest = static_cast<std::size_t>(class_of(priority));
  return (lowest == 0 ? size() : kept_[lowest - 1]) - kept_[lowest];
}

std::int64_t Limit::weight_of(std::string_view tenant) const {
  const auto found = weights_.find(absl::string_view{tenant.data(), tenant.size()});
  return found == weights_.end() ? algorithms::unit_weight : found->second;
}

Micros Limit::longest_wait() const {
  const bool can_be_a_bucket = std::holds_alternative<Bucket>(settings) || overrides;
  return can_be_a_bucket && !rule.shadow ? wait_of(rule) : 0us;
}

}  // namespace penstock::rules
