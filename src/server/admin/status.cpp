// The fleet as one document: this node's rules and orders, with every node's pulse and traffic added up.
#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/standing.hpp"
#include "rules/quantities.hpp"
#include "rules/queue.hpp"
#include "server/admin/handlers.hpp"
#include "server/admin/json.hpp"
#include "server/admin/office.hpp"
#include "server/admin/queues.hpp"

namespace penstock::server::admin {
namespace {

constexpr std::size_t max_listed_orders = 5000;

void for_each_in_fleet(const Bulletin& bulletin, Second first, Second last,
                       const std::function<void(const std::string&, Second, const Point&)>& use) {
  for_each_point(bulletin.own_traffic(), first, last, use);
  for_each_point(bulletin.others_traffic(), first, last, use);
}

class FleetStatus {
 public:
  FleetStatus(Office& office, const rules::Rulebook& book)
      : office_(office), engine_(office.engine()), book_(book), pulses_{Pulse::of(office)} {
    for (const std::string& text : office.bulletin().others_pulses()) {
      if (std::optional<Pulse> pulse = Pulse::parse(text)) pulses_.push_back(std::move(*pulse));
    }
    const Second last = office.bulletin().last_whole_second();
    for_each_in_fleet(
        office.bulletin(), last - seconds_in_a_rate + 1, last,
        [&](const std::string& series, Second, const Point& point) { recent_[series] += point; });
  }

  Json whole(const QueueCounts& counts) {
    return with_rates(all_series, {{"now_ms", unix_ms(engine_.clock().now())},
                                   {"node", pulses_.front().node.id},
                                   {"store", store()},
                                   {"nodes", nodes()},
                                   {"policies", policies()},
                                   {"limits", limits()},
                                   {"breakers", breakers()},
                                   {"queues", queues(counts)},
                                   {"refused_keys", refused_keys()},
                                   {"orders", orders()},
                                   {"order_count", order_count()},
                                   {"changes", changes()}});
  }

 private:
  Json with_rates(std::string_view series, Json object) {
    const Point& sum = recent_[std::string{series}];
    object["allowed_per_s"] = static_cast<double>(sum.allowed) / seconds_in_a_rate;
    object["refused_per_s"] = static_cast<double>(sum.refused) / seconds_in_a_rate;
    return object;
  }

  Json store() {
    const store::Wellbeing wellbeing = engine_.wellbeing();
    const bool shared = office_.board() != nullptr;
    return {{"kind", shared ? "redis" : "memory"},
            {"error", wellbeing.trouble},
            {"warnings", wellbeing.warnings},
            {"whole_fleet", !shared || office_.bulletin().round_trip().has_value()},
            {"round_trip_ms", pulses_.front().node.store_round_trip_ms}};
  }

  [[nodiscard]] Json nodes() const {
    std::vector<NodeReport> all(pulses_.size());
    std::ranges::transform(pulses_, all.begin(), &Pulse::node);
    std::ranges::sort(all, {},
                      [](const NodeReport& node) { return std::tie(node.host, node.address, node.id); });
    return all;
  }

  Json policies() {
    Json all = Json::array();
    for (const rules::Policy& policy : book_.policies()) {
      Json limits = Json::array();
      for (const rules::Limit* limit : policy.limits) limits.push_back(limit->name.text);
      all.push_back(with_rates(policy_series(policy.name.text),
                               {{"name", policy.name.text},
                                {"limits", limits},
                                {"breaker", policy.breaker != nullptr ? policy.breaker->name.text : ""}}));
    }
    return all;
  }

  Json limits() {
    std::map<std::string_view, std::vector<Json>> signals;
    for (const engine::Standing& standing : engine_.adapters().standings()) {
      for (const auto& [name, value, sources] : standing.signals) {
        signals[standing.limit.text].push_back(
            {{"name", name}, {"value", value ? Json(*value) : Json()}, {"sources", sources}});
      }
    }
    Json all = Json::array();
    for (const rules::Limit& limit : book_.limits()) {
      const auto [size, source, ceiling] = engine::LimitStanding::of(engine_, limit);
      all.push_back(with_rates(
          limit_series(limit.rule.name),
          {{"name", limit.name.text},
           {"algorithm", size.concurrency ? "concurrency" : rules::to_string(limit.rule.algorithm)},
           {"per", limit.per},
           {"shadow", limit.rule.shadow},
           {"configured", engine::in_words(limit.own_size())},
           {"effective", engine::in_words(size)},
           {"source", source},
           {"signals", signals[limit.name.text]},
           {"ceiling_per_s", ceiling ? Json(*ceiling) : Json()}}));
    }
    return all;
  }

  /// Each circuit once, as the first node has it, with every node's results. A node's own state stays apart.
  [[nodiscard]] std::vector<CircuitReport> circuits_of(const engine::BreakerSurvey& survey) const {
    const rules::Breaker& breaker = *survey.breaker;
    std::vector<CircuitReport> merged;
    if (breaker.per.empty() && !survey.listed.front().this_node_only) {
      CircuitReport& sole = merged.emplace_back(CircuitReport::of(engine_, breaker, survey.listed.front()));
      sole.calls = sole.failures = 0;
    }
    for (const Pulse& pulse : pulses_) {
      for (const CircuitReport& circuit : pulse.circuits) {
        if (circuit.breaker != breaker.name.text) continue;
        const auto same = std::ranges::find_if(merged, [&](const CircuitReport& known) {
          return known.key == circuit.key && known.only_on == circuit.only_on;
        });
        if (same != merged.end()) {
          same->calls += circuit.calls;
          same->failures += circuit.failures;
          if (same->attributes.empty()) same->attributes = circuit.attributes;
        } else if (merged.size() < engine::BreakerSurvey::max_listed) {
          merged.push_back(circuit);
        }
      }
    }
    std::ranges::sort(merged, {}, [](const CircuitReport& one) { return std::tie(one.only_on, one.key); });
    return merged;
  }

  Json breakers() {
    Json all = Json::array();
    for (const engine::BreakerSurvey& survey : engine_.breakers().survey(book_)) {
      const rules::Breaker& breaker = *survey.breaker;
      const auto forced = engine_.orders().on(breaker, breaker.sole_key);
      const auto& [closed, open, half_open] = survey.circuits;
      all.push_back({{"name", breaker.name.text},
                     {"per", breaker.per},
                     {"forced", forced ? to_string(forced->kind) : ""},
                     {"counts", {{"closed", closed}, {"open", open}, {"half_open", half_open}}},
                     {"circuits", circuits_of(survey)}});
    }
    return all;
  }

  [[nodiscard]] Json queues(const QueueCounts& counted) const {
    Json all = Json::array();
    for (std::size_t i = 0; i < counted.size(); ++i) {
      const QueueRule& rule = book_.queues()[i]->rule;
      Json counts;
      if (const std::optional<queue::Counts>& known = counted[i]) {
        counts = {
            {"waiting", known->waiting},
            {"running", known->running},
            {"dead", known->dead},
            {"bytes", known->bytes},
            {"oldest_ms", std::chrono::floor<std::chrono::milliseconds>(known->oldest_waiting).count()}};
      }
      all.push_back({{"name", rule.name}, {"max_length", rule.max_length}, {"counts", counts}});
    }
    return all;
  }

  [[nodiscard]] Json refused_keys() const {
    std::map<std::tuple<std::string, std::map<std::string, std::string>, std::string>, KeyReport> by_key;
    for (const Pulse& pulse : pulses_) {
      for (const KeyReport& key : pulse.refused_keys) {
        const auto [entry, is_new] = by_key.try_emplace({key.limit, key.attributes, key.key}, key);
        if (!is_new) entry->second.refusals += key.refusals;
      }
    }
    std::vector<KeyReport> ranked;
    ranked.reserve(by_key.size());
    for (auto& [identity, key] : by_key) ranked.push_back(std::move(key));
    std::ranges::stable_sort(ranked, std::greater{}, &KeyReport::refusals);
    ranked.resize(std::min(ranked.size(), Pulse::max_refused_keys));
    return ranked;
  }

  Json orders() {
    Json all = Json::array();
    for (const engine::Order& order : engine_.orders().in_force(max_listed_orders)) {
      Json& entry = all.emplace_back(json_of(order));
      if (!order.fits(book_)) entry["effect"] = order.effect() + ", to no effect under these rules";
    }
    return all;
  }

  [[nodiscard]] std::size_t order_count() const {
    using Kind = engine::Order::Kind;
    std::size_t count = 0;
    for (const auto kind : {Kind::set, Kind::ban, Kind::trip, Kind::force_close})
      count += engine_.orders().count(kind);
    return count;
  }

  /// For a key whose values this node has not met.
  [[nodiscard]] std::map<std::string, std::string> attributes_elsewhere(const std::string& key) const {
    for (const Pulse& pulse : pulses_) {
      for (const CircuitReport& circuit : pulse.circuits) {
        if (circuit.key == key && !circuit.attributes.empty()) return circuit.attributes;
      }
    }
    return {};
  }

  Json changes() {
    Json all = Json::array();
    for (const engine::Journal::Entry& entry : engine_.journal().entries()) {
      const bool unnamed = entry.label.empty() && !entry.key.empty();
      all.push_back({{"time_ms", unix_ms(entry.time)},
                     {"name", entry.rule},
                     {"key", entry.key},
                     {"attributes", unnamed ? attributes_elsewhere(entry.key) : attributes_of(entry.label)},
                     {"event", entry.event},
                     {"detail", entry.detail}});
    }
    return all;
  }

  Office& office_;
  engine::Engine& engine_;
  const rules::Rulebook& book_;
  std::vector<Pulse> pulses_;  ///< This node's first.
  std::map<std::string, Point> recent_;
};

Json traffic_between(const Bulletin& bulletin, Second first, Second last) {
  std::map<std::string, std::vector<Point>> sums;
  for_each_in_fleet(bulletin, first, last, [&](const std::string& series, Second second, const Point& point) {
    if (sums.size() >= 2 * Stretch::max_series && !sums.contains(series)) return;
    sums.try_emplace(series, last - first + 1).first->second.at(second - first) += point;
  });

  Json all = Json::object();
  for (const auto& [name, points] : sums) {
    Json& series = all[name];
    for (const Point& point : points) {
      series["allowed"].push_back(point.allowed);
      series["refused"].push_back(point.refused);
      const std::optional<double> ceiling = point.ceiling_per_second();
      series["ceiling"].push_back(ceiling ? Json(*ceiling) : Json());
    }
  }
  return {{"first", first}, {"last", last}, {"series", all}};
}

}  // namespace

void status(const Call& call) {
  count_queues(call, [call](const QueueCounts& counts) {
    const auto answer = [call, counts] {
      call.respond(document_of(FleetStatus{call.office, *call.book}.whole(counts)));
    };
    call.office.gather([&bulletin = call.office.bulletin(), answer] {
      bulletin.read(bulletin.last_whole_second() - seconds_in_a_rate, answer);
    });
  });
}

void traffic(const Call& call) {
  Bulletin& bulletin = call.office.bulletin();
  const Second last = bulletin.last_whole_second();
  Second first = std::max<Second>(last - Bulletin::memory + 1, 0);
  for (const Attribute& field : Attributes{call.attributes}) {
    const std::optional<Second> since = rules::parse_cost(field.value());
    if (field.name() != "since" || !since) throw Error("this path takes since, in Unix seconds");
    first = std::max(first, std::min(*since, last));
  }
  bulletin.read(first, [=, &bulletin] { call.respond(document_of(traffic_between(bulletin, first, last))); });
}

}  // namespace penstock::server::admin
