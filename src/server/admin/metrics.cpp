// This node's metrics, in Prometheus's format. Every label is a name from the rules or a word of ours.
#include <prometheus/text_serializer.h>

#include <chrono>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "engine/log_writer.hpp"
#include "engine/standing.hpp"
#include "rules/queue.hpp"
#include "server/admin/handlers.hpp"
#include "server/admin/office.hpp"
#include "server/admin/queues.hpp"

namespace penstock::server::admin {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double microsecond = 1e-6;

class Exposition {
 public:
  /// Adds to one family.
  struct Series {
    template <class Number>
    void add(Number value, Labels labels = {}) const {
      prometheus::ClientMetric& metric = family.metric.emplace_back();
      metric.label = std::move(labels);
      metric.counter.value = metric.gauge.value = static_cast<double>(value);
    }
    MetricFamily& family;
  };

  Series counter(const char* name, const char* help) { return {family(name, help, MetricType::Counter)}; }
  Series gauge(const char* name, const char* help) { return {family(name, help, MetricType::Gauge)}; }

  /// Has buckets up to `most` units.
  void histogram(const char* name, const char* help, const store::Histogram& counted, double unit,
                 std::uint64_t most) {
    auto& histogram = family(name, help, MetricType::Histogram).metric.emplace_back().histogram;
    histogram.sample_count = counted.count();
    histogram.sample_sum = static_cast<double>(counted.sum) * unit;
    std::uint64_t below = 0;
    for (std::size_t i = 0; (std::uint64_t{1} << i) <= most; ++i)
      histogram.bucket.push_back({below += counted.counts.at(i), std::ldexp(unit, static_cast<int>(i))});
    histogram.bucket.push_back({histogram.sample_count, infinity});
  }

  [[nodiscard]] std::string text() const {
    return prometheus::TextSerializer{}.Serialize({families_.begin(), families_.end()});
  }

 private:
  MetricFamily& family(const char* name, const char* help, MetricType type) {
    return families_.emplace_back(MetricFamily{std::string{"penstock_"} + name, help, type, {}});
  }

  std::deque<MetricFamily> families_;
};

/// Those of the rules are there from the start, so that the first refusal shows as an increase.
engine::Readings with_every_name(engine::Readings totals, const rules::Rulebook& book) {
  for (const rules::Policy& policy : book.policies()) totals[policy.name];
  for (const rules::Limit& limit : book.limits()) totals[limit.name];
  for (const rules::Breaker& breaker : book.breakers()) totals[breaker.name];
  return totals;
}

void expose_decisions(Exposition& out, const engine::Readings& totals, const rules::Rulebook& book) {
  const auto decisions =
      out.counter("decisions_total", "Checks, by the name asked for and the answer's reason.");
  const auto degraded =
      out.counter("degraded_decisions_total", "Checks answered without their exact counters.");
  const auto units = out.counter("limit_used_total", "Units that a limit has admitted or been charged.");
  const auto refusals = out.counter("limit_refusals_total", "Checks that a limit has refused.");
  const auto shadow = out.counter("shadow_refusals_total", "Checks that a shadow limit would have refused.");
  for (const auto& [name, policy, limit] : with_every_name(totals, book).rows) {
    if (name.empty()) continue;
    const std::string label{name};
    for (const Reason reason : {Reason::ok, Reason::limited, Reason::too_large, Reason::banned, Reason::busy,
                                Reason::open, Reason::unavailable}) {
      decisions.add(policy.by_reason.at(static_cast<std::size_t>(reason)),
                    {{"policy", label}, {"reason", std::string{to_string(reason)}}});
    }
    degraded.add(policy.degraded, {{"policy", label}});
    const rules::Limit* rule = book.limit(name);
    if (limit.shadow_refusals > 0 || (rule != nullptr && rule->rule.shadow))
      shadow.add(limit.shadow_refusals, {{"limit", label}});
    if (rule == nullptr && limit.allowed_units + limit.refusals == 0) continue;
    units.add(limit.allowed_units, {{"limit", label}});
    refusals.add(limit.refusals, {{"limit", label}});
  }
  out.histogram("decision_duration_seconds", "Time to decide a check, for one check in 17.",
                totals.decision_micros, microsecond, 1U << 20U);
}

void expose_limits(Exposition& out, engine::Engine& engine, const rules::Rulebook& book) {
  const auto rates = out.gauge("limit_rate", "The rate in force, in units a second, for each key.");
  const auto slots = out.gauge("limit_concurrency", "The concurrency in force, for each key.");
  for (const rules::Limit& limit : book.limits()) {
    const rules::Size size = engine::LimitStanding::of(engine, limit).size;
    (size.concurrency ? slots : rates).add(size.amount(), {{"limit", limit.rule.name}});
  }
}

void expose_breakers(Exposition& out, engine::Engine& engine, const rules::Rulebook& book) {
  const auto circuits =
      out.gauge("breaker_circuits", "A breaker's circuits in each state. Without per it has one.");
  const auto forced =
      out.gauge("breaker_forced", "Whether an operator has forced a whole breaker into a state.");
  for (const engine::BreakerSurvey& survey : engine.breakers().survey(book)) {
    const rules::Breaker& breaker = *survey.breaker;
    const auto in = [&](const char* state) {
      return Labels{{"breaker", breaker.rule.name}, {"state", state}};
    };
    const auto& [closed, open, half_open] = survey.circuits;
    circuits.add(closed, in("closed"));
    circuits.add(open, in("open"));
    circuits.add(half_open, in("half_open"));
    const auto order = engine.orders().on(breaker, breaker.sole_key);
    forced.add(order && order->kind == engine::Order::Kind::trip, in("open"));
    forced.add(order && order->kind == engine::Order::Kind::force_close, in("closed"));
  }
}

void expose_redis(Exposition& out, const store::Wellbeing& wellbeing, const store::Workload& workload) {
  out.gauge("redis_up", "Whether Redis is answering.").add(wellbeing.trouble.empty());
  out.counter("degraded_seconds_total", "Time for which Redis has been away.")
      .add(std::chrono::duration<double>{wellbeing.time_away}.count());
  out.histogram("redis_batch_size", "Requests in one call to Redis. Like requests for one key count once.",
                workload.batch_sizes, 1, 256);
  out.histogram("redis_call_duration_seconds", "Time from sending a batch to hearing its answer.",
                workload.round_trip_micros, microsecond, 1U << 20U);
}

void expose_incidents(Exposition& out, const store::Incidents& incidents) {
  const auto counts =
      out.counter("incidents_total", "Requests that this node refused or degraded, by cause.");
  for (std::size_t i = 0; i < store::incident_names.size(); ++i) {
    counts.add(incidents.count(static_cast<store::Incident>(i)),
               {{"cause", std::string{store::incident_names.at(i)}}});
  }
}

void expose_node(Exposition& out, Office& office) {
  const engine::Reloads reloads = office.engine().reloads();
  const auto attempts = out.counter("rules_reloads_total", "Attempts to read the rules again.");
  attempts.add(reloads.succeeded, {{"result", "success"}});
  attempts.add(reloads.failed, {{"result", "failure"}});
  out.gauge("rules_last_reload_successful", "Zero while the rules on disk are broken.")
      .add(reloads.last_error.empty());
  out.gauge("rules_info", "A digest of the rules in force.").add(1, {{"digest", office.rules_digest()}});
  out.gauge("build_info", "The release.").add(1, {{"version", PENSTOCK_VERSION}});
  out.counter("log_lines_dropped_total", "Lines that standard error did not take in time.")
      .add(engine::LogWriter::standard_error().dropped());

  using Kind = engine::Order::Kind;
  const auto orders = out.gauge("orders", "Operators' orders in force.");
  for (const Kind kind : {Kind::set, Kind::ban, Kind::trip, Kind::force_close})
    orders.add(office.engine().orders().count(kind), {{"kind", std::string{to_string(kind)}}});
}

void expose_queues(Exposition& out, const rules::Rulebook& book, const QueueCounts& counted) {
  const auto jobs = out.gauge("queue_jobs", "The fleet's jobs in each state. Every node gives the same.");
  const auto ages = out.gauge("queue_oldest_waiting_seconds", "The age of the oldest job that is waiting.");
  const auto bytes = out.gauge("queue_bytes", "What counts against max_bytes.");
  const auto lengths = out.gauge("queue_max_length", "The most jobs that a queue takes.");
  for (std::size_t i = 0; i < counted.size(); ++i) {
    const QueueRule& rule = book.queues()[i]->rule;
    lengths.add(rule.max_length, {{"queue", rule.name}});
    const std::optional<queue::Counts>& counts = counted[i];
    if (!counts) continue;
    jobs.add(counts->waiting, {{"queue", rule.name}, {"state", "waiting"}});
    jobs.add(counts->running, {{"queue", rule.name}, {"state", "running"}});
    jobs.add(counts->dead, {{"queue", rule.name}, {"state", "dead"}});
    ages.add(std::chrono::duration<double>{counts->oldest_waiting}.count(), {{"queue", rule.name}});
    bytes.add(counts->bytes, {{"queue", rule.name}});
  }
}

Document exposition_of(Office& office, const rules::Rulebook& book, const QueueCounts& counts) {
  Exposition out;
  expose_decisions(out, office.totals(), book);
  expose_limits(out, office.engine(), book);
  expose_breakers(out, office.engine(), book);
  expose_queues(out, book, counts);
  if (office.board() != nullptr) expose_redis(out, office.engine().wellbeing(), office.totals().store);
  expose_incidents(out, office.engine().incidents());
  expose_node(out, office);
  return {out.text(), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace

void metrics(const Call& call) {
  count_queues(call, [call](const QueueCounts& counts) {
    call.office.gather([call, counts] { call.respond(exposition_of(call.office, *call.book, counts)); });
  });
}

}  // namespace penstock::server::admin
