#include "api/callback_guard.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstdio>
#include <exception>
#include <functional>
#include <memory>
#include <utility>

namespace penstock::api {
namespace {

/// For a catch block. The text lives as long as the exception.
const char* exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an unknown exception";
  }
}

template <class... Arguments>
void guard_callback(std::function<void(Arguments...)>& callback, std::string_view name, const Log& log) {
  if (!callback) return;
  callback = [inner = std::move(callback), name, log,
              logged = std::make_shared<std::atomic<bool>>(false)](Arguments... arguments) {
    try {
      inner(arguments...);
    } catch (...) {
      if (!logged->exchange(true)) log_exception(log, name);
    }
  };
}

}  // namespace

Options with_guarded_callbacks(Options options) {
  guard_callback(options.log, "the log callback", {});
  guard_callback(options.on_breaker_change, "on_breaker_change", options.log);
  guard_callback(options.on_shadow_refusal, "on_shadow_refusal", options.log);
  return options;
}

void log_exception(const Log& log, std::string_view source) noexcept {
  const char* text = exception_text();
  try {
    if (log) {
      log(LogLevel::error, fmt::format("{} threw: {}", source, text));
    } else {
      fmt::print(stderr, "penstock: {} threw: {}\n", source, text);
    }
  } catch (...) {
    std::fputs("penstock: an exception could not be logged\n", stderr);
  }
}

}  // namespace penstock::api
