// The types around Policy::call.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <penstock/attributes.hpp>
#include <penstock/decision.hpp>
#include <penstock/errors.hpp>
#include <type_traits>
#include <utility>
#include <variant>

namespace penstock {

class Policy;

struct CallOptions {
  /// At least 1.
  std::int64_t cost = 1;
  /// Up to then it waits for a limit or a slot, and it starts no retry later. It never interrupts the work.
  /// Without one, a refusal is final at once.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
};

/// How one run of the work ended: it has a result or an error.
template <class Result>
struct Attempt {
  std::optional<std::conditional_t<std::is_void_v<Result>, std::monostate, Result>> result{};
  std::exception_ptr error{};

  /// Whether it threw one of these.
  template <class Exception>
  [[nodiscard]] bool threw() const {
    try {
      if (error) std::rethrow_exception(error);
    } catch (const Exception&) {
      return true;
    } catch (...) {
      return false;
    }
    return false;
  }

  Result unwrap() && {
    if (error) std::rethrow_exception(error);
    if constexpr (!std::is_void_v<Result>) return std::move(*result);
  }
};

/// Why a call came to its fallback.
struct Setback {
  /// The last check: a refusal, unless the attempt that it allowed failed and no retry was granted.
  Decision decision{};
  /// What the last attempt threw, if anything.
  std::exception_ptr error{};
  std::int64_t attempts = 0;
};

/// Thrown by a call that has no fallback and was never let through.
class Refused : public Error {
 public:
  explicit Refused(Decision refusal);
  Decision decision;
};

struct ExceptionsFail {
  bool operator()(const auto& attempt) const { return attempt.error != nullptr; }
};

template <class Work>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<Work&>>;

namespace detail {

/// The course of one Policy::call.
class Call {
 public:
  Call(const Policy& policy, Attributes attributes, const CallOptions& options)
      : policy_(policy), attributes_(attributes), options_(options) {}

  template <class Work, class Classify, class GiveUp>
  ResultOf<Work> run(Work& work, Classify& classify, GiveUp give_up) {
    Attempt<ResultOf<Work>> attempt;
    while (admit()) {
      attempt.result.reset();
      attempt.error = nullptr;
      try {
        if constexpr (std::is_void_v<ResultOf<Work>>) {
          work();
          attempt.result.emplace();
        } else {
          attempt.result.emplace(work());
        }
      } catch (...) {
        attempt.error = std::current_exception();
      }
      const Report report = as_report(classify(std::as_const(attempt)));
      setback_.error = attempt.error;
      if (retry_after(report)) continue;
      if (report.outcome == Outcome::success || report.outcome == Outcome::ignore)
        return std::move(attempt).unwrap();
      break;
    }
    return give_up(attempt);
  }

  [[nodiscard]] const Setback& setback() const { return setback_; }

 private:
  static Report as_report(bool failed) { return failed ? Outcome::failure : Outcome::success; }
  static Report as_report(const Report& report) { return report; }

  /// Waits for the next attempt's turn, if it is to have one.
  bool admit();
  /// Reports, and waits out the pause if there is to be a retry.
  bool retry_after(const Report& report);

  const Policy& policy_;
  Attributes attributes_;
  const CallOptions& options_;
  Setback setback_;
  /// Keeps the running attempt's slots from lapsing.
  std::shared_ptr<void> renewal_;
};

}  // namespace detail
}  // namespace penstock
