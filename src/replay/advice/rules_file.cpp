#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "replay/advice/advice.hpp"
#include "replay/wording.hpp"
#include "rules/quantities.hpp"
#include "text/quote.hpp"
#include "text/scan.hpp"

namespace penstock::replay {
namespace {

constexpr std::size_t comment_columns = 100;

/// `text` has no line break; users' text in it has been through quote().
std::string comment(std::string_view indent, std::string_view text) {
  std::string lines;
  while (!text.empty()) {
    std::string line = fmt::format("{}# {}", indent, take_until(text, ' '));
    while (!text.empty() && line.size() + std::min(text.find(' '), text.size()) < comment_columns) {
      line.append(" ").append(take_until(text, ' '));
    }
    lines += line + '\n';
  }
  return lines;
}

std::string heading(const Advice& advice) {
  const Sample& sample = advice.sample;
  std::string text = comment("", fmt::format("Advised from {} ({}): {} from {} to {}.", quote(sample.name),
                                             sample.format, counted(sample.requests, "request"),
                                             to_the_second(sample.first), to_the_second(sample.last)));
  for (const std::string& doubt : doubts_about(advice))
    text += "#\n" + comment("", "Warning: " + doubt + '.');
  return text;
}

/// Anything but a plain word is written as JSON, which YAML reads too.
std::string yaml_name(const std::string& name) {
  const bool plain =
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos && name != "null";
  return plain ? name : nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string evidence_row(std::string_view what, Rate rate, const Refusals& refusals) {
  return fmt::format("  #   {:<26}{:>14} refuses {:>7}  ({} of {})\n", what, rules::format_rate(rate),
                     percentage(refusals.share()), refusals.refused, refusals.requests);
}

std::string rate_section(const Advice& advice) {
  const AdviceSettings& settings = advice.settings;
  const std::string budget = rules::format_share(settings.budget);
  if (!advice.rate) {
    return comment("  ", fmt::format("Too little data for a limit that refuses {}: that takes {} requests.",
                                     budget, requests_needed(settings.budget)));
  }
  const auto& [early, held_out, shift, advised, halved] = *advice.rate;
  const Rate rate = advised.rate;
  const std::string& cost_column = settings.source.trace.cost_column;
  std::string text = comment(
      "  ",
      fmt::format("To refuse at most {} of requests. It allows a burst of {}{}{}.", budget, rate.count,
                  advice.sample.has_costs ? " units of " + quote(cost_column.empty() ? "cost" : cost_column) +
                                                ", the request's cost,"
                                          : "",
                  settings.per.empty() ? " for all callers together"
                                       : " for each of the " + counted(advice.sample.keys, "key")));
  text += evidence_row("fitted to the first 2/3", early.rate, early.refusals);
  text += evidence_row("checked on the last 1/3", early.rate, held_out);
  text += evidence_row(rate == early.rate ? "on the whole trace" : "refitted to the whole", rate,
                       advised.refusals);
  text += evidence_row("halved, on the whole", halved.rate, halved.refusals);

  const auto span = std::chrono::ceil<std::chrono::seconds>(advice.sample.last - advice.sample.first);
  if (span < std::chrono::days{1} && !advice.sample.is_load_test) {
    text += comment("  ",
                    fmt::format("The trace covers only {}. Traffic shifts over a day, and the share with it.",
                                roughly(span)));
  }

  text += fmt::format("  rate:\n    rate: {}\n", rules::format_rate(rate));
  std::vector<std::string> names(settings.per.size());
  std::ranges::transform(settings.per, names.begin(), yaml_name);
  if (names.size() == 1) text += fmt::format("    per: {}\n", names.front());
  if (names.size() > 1) text += fmt::format("    per: [{}]\n", fmt::join(names, ", "));
  return text;
}

std::string under(const Load& load) {
  if (load.failed == 1) return "every request failed";
  return fmt::format("latency was {:.1f} ms with {:.1f} in flight and {} failing", load.latency_ms,
                     load.in_flight, percentage(load.failed));
}

/// Rounded down, and by the minute where a second has too few.
Rate as_rate(double per_second) {
  std::chrono::seconds period{1};
  while (period < std::chrono::hours{1} && per_second * static_cast<double>(period.count()) < 10)
    period *= 60;
  return {
      std::max<std::int64_t>(1, std::llround(std::floor(per_second * static_cast<double>(period.count())))),
      period};
}

std::string capacity_section(const CapacityAdvice& capacity) {
  const std::string most = rules::format_rate(as_rate(capacity.calm.served));
  const std::string heaviest = rules::format_rate(as_rate(capacity.strained.arrived));
  switch (capacity.finding) {
    case CapacityAdvice::Finding::too_short:
      return comment("  ", fmt::format("Too little data for a capacity: that takes {} spans of a second or "
                                       "more, each with about {} latencies.",
                                       Latencies::slices_needed + 2, Latencies::requests_in_a_slice));
    case CapacityAdvice::Finding::never_strained:
      return comment("  ",
                     fmt::format("No capacity: latency never took off. At {}, {}. A test must raise the "
                                 "load from a light one until it does.",
                                 most, under(capacity.calm)));
    case CapacityAdvice::Finding::not_from_load:
      return comment("  ",
                     fmt::format("No capacity: at {}, {}, but not as the result of a rising load. A test "
                                 "must raise the load from a light one until latency takes off.",
                                 heaviest, under(capacity.strained)));
    case CapacityAdvice::Finding::found:
      break;
  }
  const std::string evidence = fmt::format(
      "The capacity is about {0}. Latency was {1:.1f} ms under a light load. At {0}, {2}. Then it was "
      "strained: at {3}, {4}. At any latency, no more than {5} were served.",
      most, capacity.quick_ms, under(capacity.calm), heaviest, under(capacity.strained),
      rules::format_rate(as_rate(capacity.most_served)));
  // A whole minute's requests at once would swamp it.
  const bool slow = as_rate(capacity.calm.served).period > std::chrono::seconds{1};
  return comment("  ", evidence) +
         fmt::format("  capacity:\n    rate: {}\n{}    cost: 1\n  in-flight:\n    concurrency: {}\n", most,
                     slow ? fmt::format("    burst: {}\n", capacity.concurrency) : "", capacity.concurrency);
}

std::string breaker_section(const Advice& advice) {
  if (advice.sample.outcomes == 0) return {};
  if (!advice.breaker) {
    return '\n' + comment("", fmt::format("Too little data for a breaker: that takes {} outcomes, not {}.",
                                          Failures::calls_needed, advice.sample.outcomes));
  }
  const BreakerAdvice& breaker = *advice.breaker;
  if (!breaker.threshold_percent) {
    return '\n' +
           comment("", fmt::format("No breaker: {} of calls usually fail, so an outage would not stand "
                                   "out.",
                                   percentage(breaker.usual)));
  }
  std::string evidence =
      fmt::format("Usually {} of calls fail. Of {} of 100 calls or more, {} reached this threshold",
                  percentage(breaker.usual), counted(breaker.stretches, "run"), breaker.stretches_over);
  if (breaker.worst > 0) {
    evidence += fmt::format("; in the worst, from {}, {} failed", to_the_second(breaker.worst_began),
                            percentage(breaker.worst));
  }
  return fmt::format("\nbreakers:\n{}  failures:\n    failure_rate: {}%\n    window: {}\n",
                     comment("  ", evidence + '.'), *breaker.threshold_percent,
                     rules::format_duration(breaker.window));
}

std::string policies_section(const Advice& advice) {
  std::string text =
      fmt::format("\npolicies:\n  advised:\n    limits: [{}]\n", advice.rate ? "rate" : "capacity");
  const bool has_breaker = advice.breaker && advice.breaker->threshold_percent;
  if (!has_breaker && !advice.has_capacity()) return text;

  std::vector<std::string_view> limits;
  if (advice.rate && !(advice.sample.is_load_test && advice.has_capacity())) limits.emplace_back("rate");
  if (advice.has_capacity()) limits.insert(limits.end(), {"capacity", "in-flight"});
  text += comment("  ", "For callers that report how each call went.");
  text += fmt::format("  guarded:\n    limits: [{}]\n", fmt::join(limits, ", "));
  return has_breaker ? text + "    breaker: failures\n" : text;
}

}  // namespace

std::string rules_file(const Advice& advice) {
  std::string text = heading(advice) + "\nlimits:\n" + rate_section(advice);
  if (advice.capacity) text += '\n' + capacity_section(*advice.capacity);
  text += breaker_section(advice) + policies_section(advice);
  if (advice.settings.ipv6_prefix != default_ipv6_prefix)
    text += fmt::format("\ngate:\n  ipv6_prefix: {}\n", advice.settings.ipv6_prefix);
  return text;
}

}  // namespace penstock::replay
