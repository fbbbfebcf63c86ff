// Runs a trace through the engine, with the trace's times for a clock.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "replay/tally.hpp"
#include "replay/trace/skipped_lines.hpp"
#include "replay/trace/time_order.hpp"
#include "replay/trace/trace.hpp"
#include "rules/rulebook.hpp"

namespace penstock::replay {

struct Settings {
  std::string policy{};
  TraceOptions trace{};
  /// For the attributes that are not named as their columns are.
  std::map<std::string, std::string> column_of_attribute{};
  std::size_t reorder_window = default_reorder_window;
  std::string decisions_path{};  ///< Empty for no such file.
};

struct Result {
  std::shared_ptr<const rules::Rulebook> book;  ///< The tally points into it.
  std::string policy;
  std::string format;
  Tally tally;
  SkippedLines skipped;
  std::vector<std::string> warnings;  ///< Reasons to doubt the figures.
};

/// Throws Error for an unknown policy, a trace with no request that can be used, or a failure to write.
Result run(const std::shared_ptr<const rules::Rulebook>& book, const Settings& settings);

}  // namespace penstock::replay
