#include "replay/advice/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <penstock/errors.hpp>

#include "rules/checks.hpp"
#include "rules/quantities.hpp"
#include "text/quote.hpp"

namespace penstock::replay {
namespace {

constexpr std::chrono::seconds span_needed{2};

/// One refusal in the longest trace that is read, three times over.
constexpr double least_budget = 3.0 / Arrivals::capacity;

void check_settings(const AdviceSettings& settings) {
  if (std::isnan(settings.budget) || settings.budget < least_budget || settings.budget >= 1) {
    throw Error(fmt::format("--refuse must be from 0.00002% to below 100%, not {}",
                            rules::format_share(settings.budget)));
  }
  rules::Checker{rules::InvalidRule::Kind::limit, "rate"}.attributes("per", settings.per);
}

std::vector<WantedAttribute> key_attributes(const AdviceSettings& settings) {
  std::vector<WantedAttribute> wanted;
  wanted.reserve(settings.per.size());
  for (const std::string& name : settings.per) wanted.push_back({name, name, true});
  return with_chosen_columns(wanted, settings.source);
}

/// Adds the request under the key that the gate would count it by.
void add_arrival(Arrivals& arrivals, Record record, const AdviceSettings& settings) {
  const auto ip = static_cast<std::size_t>(std::ranges::find(settings.per, std::string_view{"ip"}) -
                                           settings.per.begin());
  const std::optional<std::string> network =
      ip < settings.per.size() ? ipv6_network(record.values[ip], settings.ipv6_prefix) : std::nullopt;
  std::vector<std::string_view> key;
  if (network) {
    key.assign(record.values.begin(), record.values.end());
    key[ip] = *network;
    record.values = key;
  }
  arrivals.add(record);
}

}  // namespace

Advice advise(const AdviceSettings& settings) {
  check_settings(settings);
  TraceOptions options = settings.source.trace;
  options.has_endings = true;
  Trace trace{options, key_attributes(settings)};
  TimeOrder requests{trace, settings.source.reorder_window};

  Arrivals arrivals;
  Failures failures;
  Latencies latencies;
  Sample sample{.name = trace.name(), .format = trace.format_name(), .is_load_test = trace.is_load_test()};
  for (Record record; requests.next(record);) {
    const auto missing = std::ranges::find(record.values, std::string_view{});
    if (missing != record.values.end()) {
      const std::string& name = settings.per[missing - record.values.begin()];
      trace.skipped().add(record.line, fmt::format("the request lacks the attribute {}", quote(name)));
      continue;
    }
    sample.cut_short = arrivals.size() == settings.max_requests;
    if (sample.cut_short) break;
    sample.has_costs |= record.cost != 1;
    add_arrival(arrivals, record, settings);
    failures.add(record);
    latencies.add(record);
  }
  if (arrivals.size() == 0) throw Error(trace.why_empty());
  sample.requests = arrivals.size();
  sample.keys = arrivals.keys();
  sample.outcomes = failures.calls();
  sample.first = arrivals.time_of(0);
  sample.last = arrivals.time_of(arrivals.size() - 1);
  sample.skipped = trace.skipped();

  if (sample.last - sample.first < span_needed && sample.requests >= requests_needed(settings.budget)) {
    throw Error(
        fmt::format("{}: too little data: all its requests fall within {}. A spreadsheet may have rounded "
                    "the times, or turned them into days",
                    sample.name, rules::format_duration(span_needed)));
  }
  Advice advice{settings, sample, advise_rate(arrivals, settings.budget, settings.fitting),
                failures.advise()};
  if (!latencies.empty()) advice.capacity = latencies.advise();
  if (!advice.rate && !advice.has_capacity()) {
    const std::int64_t skipped = sample.skipped.count();
    throw Error(fmt::format(
        "{}: too little data: a limit that refuses {} takes {} requests to fit and check, and the trace has "
        "{}. Give a longer trace or a larger --refuse{}",
        sample.name, rules::format_share(settings.budget), requests_needed(settings.budget), sample.requests,
        skipped > 0
            ? fmt::format(". Skipped lines: {}, most because {}", skipped, sample.skipped.main_cause())
            : ""));
  }
  return advice;
}

}  // namespace penstock::replay
