#include "engine/orders/order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/fields.hpp"
#include "engine/planner.hpp"
#include "rules/limit_rule.hpp"
#include "rules/quantities.hpp"

namespace penstock::engine {
namespace {

void write_size(FieldWriter& out, const rules::Size& size) {
  out.number(size.rate.count);
  out.number(size.rate.period.count());
  out.number(size.burst.value_or(-1) + 1);
  out.number(size.concurrency.value_or(-1) + 1);
}

std::optional<rules::Size> read_size(FieldReader& in) {
  const auto count = [&]() -> std::optional<std::int64_t> {
    const std::int64_t stored = in.number(algorithms::max_count + 1);
    return stored == 0 ? std::nullopt : std::optional{stored - 1};
  };
  const rules::Size size{{in.number(INT64_MAX), algorithms::Micros{in.number(INT64_MAX)}}, count(), count()};
  const bool in_range = size.rate.count <= algorithms::max_count &&
                        size.rate.period >= algorithms::min_period &&
                        size.rate.period <= algorithms::max_period;
  const bool valid = size.concurrency ? size.rate == Rate{} : in_range || size.rate == Rate::unlimited();
  return valid && size.burst != 0 ? std::optional{size} : std::nullopt;
}

}  // namespace

bool Order::keeps_counters(const rules::Size& size, const rules::Limit& limit) {
  const LimitRule& rule = limit.rule;
  if (size.concurrency || rule.concurrency) return size.concurrency && rule.concurrency;
  return rules::is_bucket(rule) || !rules::counts(size.rate) || !rules::counts(rule.rate) ||
         size.rate.period == rule.rate.period;
}

std::optional<Order> Order::of(const store::Pin& pin) {
  FieldReader in{pin.text};
  Order order{static_cast<Kind>(in.number(static_cast<std::int64_t>(Kind::force_close))),
              std::string{in.text()}};
  if (in.flag()) order.key = in.key();
  order.given = in.time();
  order.by = in.text();
  for (std::int64_t left = in.number(max_attributes); left > 0; --left) {
    const std::string_view attribute = in.text();
    order.label.emplace_back(attribute, in.text());
  }
  if (pin.until != Instant{}) order.until = pin.until;
  const std::optional<rules::Size> size = order.kind == Kind::set ? read_size(in) : rules::Size{};
  if (!size || !in.intact()) return std::nullopt;
  order.size = *size;
  return order;
}

rules::KeyId Order::key_of(const rules::Limit& limit, std::string_view packed_values) {
  thread_local std::string signature;
  signature.assign(limit.name.text).append("\norder\n");
  for (const std::string& attribute : limit.per) signature.append(attribute) += '\n';
  return rules::KeyId::of(signature, packed_values);
}

store::Pin Order::pin() const {
  FieldWriter out;
  out.number(static_cast<std::int64_t>(kind));
  out.text(rule);
  out.number(key ? 1 : 0);
  if (key) out.key(*key);
  out.time(given);
  out.text(by);
  out.bits(label.size());
  for (const auto& [attribute, value] : label) {
    out.text(attribute);
    out.text(value);
  }
  if (kind == Kind::set) write_size(out, size);
  return {name(), until.value_or(Instant{}), std::move(out.bytes)};
}

std::string Order::name() const {
  constexpr std::array<std::string_view, 4> subjects{"size", "ban", "phase", "phase"};
  return fmt::format("{} {}{}{}", subjects.at(static_cast<std::size_t>(kind)), rule, key ? " " : "",
                     key_text());
}

std::string Order::key_text() const {
  std::string text;
  if (key) key->append_text(text);
  return text;
}

bool Order::fits(const rules::Rulebook& book) const {
  const auto has_its_key = [&](const std::vector<std::string>& per) {
    return label.empty() || std::ranges::equal(per, label, {}, {}, &KeyLabel::value_type::first);
  };
  if (kind == Kind::trip || kind == Kind::force_close) {
    const rules::Policy* policy = book.find(rule);
    const rules::Breaker* breaker = policy != nullptr ? book.breaker(policy->name) : nullptr;
    return breaker != nullptr && has_its_key(breaker->per);
  }
  const rules::Limit* limit = book.limit(rule);
  if (limit == nullptr || !has_its_key(limit->per)) return false;
  return kind == Kind::ban ? !limit->rule.shadow : keeps_counters(size, *limit);
}

std::string Order::effect() const {
  constexpr std::array<std::string_view, 4> words{"set to ", "banned", "forced open", "forced closed"};
  return fmt::format("{}{}", words.at(static_cast<std::size_t>(kind)),
                     kind == Kind::set ? in_words(size) : "");
}

std::string_view to_string(Order::Kind kind) {
  constexpr std::array<std::string_view, 4> words{"set", "ban", "trip", "force-close"};
  return words.at(static_cast<std::size_t>(kind));
}

std::string in_words(const rules::Size& size) {
  if (size.concurrency) return fmt::format("{} at once", *size.concurrency);
  const std::string rate = rules::format_rate(size.rate);
  return size.burst ? fmt::format("{}, burst {}", rate, *size.burst) : rate;
}

}  // namespace penstock::engine
