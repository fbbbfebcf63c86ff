#include "replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <optional>
#include <penstock/errors.hpp>
#include <system_error>
#include <utility>
#include <variant>

#include "engine/attribute_reader.hpp"
#include "replay/decision_file.hpp"
#include "replay/player.hpp"
#include "replay/report.hpp"
#include "text/forwarded.hpp"
#include "text/quote.hpp"

namespace penstock::replay {
namespace {

std::vector<WantedAttribute> attributes_read_by(const rules::Policy& policy) {
  std::vector<WantedAttribute> wanted;
  const auto want = [&](const std::string& name, bool required, bool is_cost) {
    auto attribute = std::ranges::find(wanted, name, &WantedAttribute::name);
    if (attribute == wanted.end()) attribute = wanted.insert(attribute, {name, name});
    attribute->required |= required;
    attribute->is_cost |= is_cost;
  };
  for (const rules::Limit* limit : policy.limits) {
    if (limit->unlimited() && limit->plain) continue;
    const bool always_applies = limit->when.empty() && !limit->unlimited();
    for (const std::string& name : limit->tested) want(name, false, false);
    if (!limit->rule.fair_by.empty()) want(limit->rule.fair_by, always_applies, false);
    for (const std::string& name : limit->per) want(name, always_applies, false);
    if (const auto* name = std::get_if<std::string>(&limit->rule.cost)) want(*name, always_applies, true);
  }
  if (policy.breaker != nullptr) {
    for (const std::string& name : policy.breaker->per) want(name, true, false);
  }
  return wanted;
}

/// A column named `cost` may be anything, such as a price, when no limit takes the request's cost.
TraceOptions trace_options(const rules::Policy& policy, TraceOptions options) {
  options.has_costs =
      !options.cost_column.empty() || std::ranges::any_of(policy.limits, [](const rules::Limit* limit) {
        return limit->slots() == nullptr && std::holds_alternative<std::monostate>(limit->rule.cost);
      });
  options.has_endings = policy.reports;
  return options;
}

bool same_file(const std::filesystem::path& left, const std::filesystem::path& right) {
  std::error_code missing;
  return std::filesystem::equivalent(left, right, missing) ||
         std::filesystem::absolute(left, missing).lexically_normal() ==
             std::filesystem::absolute(right, missing).lexically_normal();
}

void check_outputs(const Settings& settings, const rules::Rulebook& book) {
  const std::string& trace = settings.source.trace.path;
  std::vector<std::pair<std::filesystem::path, std::string_view>> taken{
      {trace == "-" ? "/dev/stdin" : trace, "the trace"},
      {book.source().file, "the rules"},
      {settings.signals.path, "the signals"}};
  for (const auto& [flag, output] :
       {std::pair{"--decisions", settings.decisions_path}, std::pair{"--html", settings.html_path}}) {
    if (output.empty()) continue;
    if (output == "-") throw Error(fmt::format("{} takes a file; standard output has the report", flag));
    for (const auto& [path, what] : taken) {
      if (same_file(output, path)) throw Error(fmt::format("{}: {} would overwrite {}", output, flag, what));
    }
    taken.emplace_back(output, "the decisions");
  }
}

/// Gives the engine each record's attributes, and notes which of them ever have a value.
class RecordAttributes {
 public:
  RecordAttributes(const std::vector<WantedAttribute>& wanted, int ipv6_prefix)
      : wanted_(wanted), ipv6_prefix_(ipv6_prefix), seen_(wanted.size()) {}

  /// Valid as long as the record's values, and until the next call.
  Attributes of(const Record& record) {
    present_.clear();
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      if (record.values[i].empty()) continue;
      present_.emplace_back(wanted_[i].name, record.values[i]);
      seen_[i] = true;
      if (std::string_view{wanted_[i].name} != "ip") continue;
      network_ = ipv6_network(record.values[i], ipv6_prefix_);
      if (network_) present_.emplace_back(engine::ip_network_attribute, *network_);
    }
    return present_;
  }

  [[nodiscard]] std::vector<std::string> never_seen() const {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      if (!seen_[i]) names.push_back(wanted_[i].name);
    }
    return names;
  }

 private:
  const std::vector<WantedAttribute>& wanted_;
  int ipv6_prefix_;
  std::vector<bool> seen_;
  std::optional<std::string> network_;
  std::vector<Attribute> present_;
};

std::vector<std::string> warnings_about(const Tally& tally, const RecordAttributes& attributes) {
  std::vector<std::string> warnings;
  for (const std::string& name : attributes.never_seen()) {
    warnings.push_back(fmt::format(
        "no request has the attribute {}, so the limits that read it were never tried", quote(name)));
  }
  if (auto doubt = doubt_about_times(tally.first, tally.last)) warnings.push_back(std::move(*doubt));
  if (tally.degraded > 0) {
    warnings.push_back(
        fmt::format("{} decisions are inexact: more keys were in use than the engine holds", tally.degraded));
  }
  return warnings;
}

}  // namespace

Result run(const std::shared_ptr<const rules::Rulebook>& book, const Settings& settings) {
  const rules::Policy* policy = book->find(settings.policy);
  if (policy == nullptr) throw Error(book->unknown(settings.policy));
  const std::vector<WantedAttribute> wanted = attributes_read_by(*policy);
  std::vector<WantedAttribute> columns = wanted;
  std::ranges::move(signal_columns(*policy), std::back_inserter(columns));
  Trace trace{trace_options(*policy, settings.source.trace), with_chosen_columns(columns, settings.source)};
  TimeOrder requests{trace, settings.source.reorder_window};
  Tally tally;
  Player player{book, *policy, trace, settings.signals, tally};
  check_outputs(settings, *book);
  std::optional<DecisionFile> decisions;
  if (!settings.decisions_path.empty()) decisions.emplace(settings.decisions_path);
  // Opened now, so that a wrong path does not cost a long replay.
  std::optional<OutputFile> page;
  if (!settings.html_path.empty()) page.emplace(settings.html_path);

  RecordAttributes attributes{wanted, book->gate().ipv6_prefix};
  Decision decision;
  for (Record record; requests.next(record);) {
    if (const std::optional<std::string> fault = player.play(record, attributes.of(record), decision)) {
      trace.skipped().add(record.line, *fault);
    } else if (decisions) {
      decisions->write(record.line, decision);
    }
  }
  player.finish();
  if (decisions) decisions->finish();
  if (tally.requests() == 0) throw Error(trace.why_empty());
  std::vector<std::string> warnings = warnings_about(tally, attributes);
  std::ranges::move(player.warnings(), std::back_inserter(warnings));
  Result result{book,
                settings.policy,
                trace.name(),
                trace.format_name(),
                std::move(tally),
                trace.skipped(),
                std::move(warnings)};
  if (page) {
    page->write(html_report(result));
    page->close();
  }
  return result;
}

}  // namespace penstock::replay
