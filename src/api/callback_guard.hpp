#pragma once

#include <penstock/options.hpp>
#include <string_view>

namespace penstock::api {

/// The same options, with callbacks that never throw. The engine calls them in the middle of its own work,
/// often for another caller, so an exception has nobody to go to. The first from each callback is logged.
Options with_guarded_callbacks(Options options);

/// For a catch block: logs the exception as having come from `source`.
void log_exception(const Log& log, std::string_view source) noexcept;

}  // namespace penstock::api
