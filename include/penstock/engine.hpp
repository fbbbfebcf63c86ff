#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <penstock/attributes.hpp>
#include <penstock/call.hpp>
#include <penstock/decision.hpp>
#include <penstock/options.hpp>
#include <penstock/queue.hpp>
#include <penstock/rules.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace penstock {

namespace api {
class Core;
}

struct CheckOptions {
  /// Zero looks: allowed when 1 would be, and nothing is taken.
  std::int64_t cost = 1;
  /// Keep an answer that has a wait until the caller's turn. Otherwise the waiting is the caller's job.
  bool hold = true;
  /// Which attempt this is, from 1, for a policy with `retry`.
  std::int64_t attempt = 1;
};

/// A policy, or a limit or breaker by its own name. Cheap to copy, safe on any thread, and it follows
/// reloads. It must not outlive its Engine. Every call throws RequestError for a bad request.
class Policy {
 public:
  /// Takes the cost from every limit of the policy, or from none. If the policy has slots, a breaker or
  /// `retry`, report on the decision's ticket; its slots are held until then, or until it goes.
  Decision check(Attributes attributes = {}, CheckOptions options = {}) const;

  /// Calls `done` exactly once, either before returning or later on the engine's own thread.
  /// It may call check_async, but must not block or make a blocking call.
  void check_async(Attributes attributes, DecisionCallback done, CheckOptions options = {}) const;

  /// Gives units back. No limit rises above full.
  Decision refund(Attributes attributes = {}, std::int64_t cost = 1) const;

  /// Records use that has already happened. No limit refuses it, and it may leave a debt.
  Decision charge(Attributes attributes = {}, std::int64_t cost = 1) const;

  /// Checks, runs `work`, reports how it went, and retries as the policy allows. If it is refused, or its
  /// last attempt fails, it returns `fallback(const Setback&)`.
  ///
  /// `classify(const Attempt<Result>&)` returns true for a failure, or an Outcome or a Report. By default
  /// every exception is a failure, and no result is. An exception that is no failure passes straight to the
  /// caller.
  template <std::invocable Work, std::invocable<const Setback&> Fallback, class Classify = ExceptionsFail>
  ResultOf<Work> call(Attributes attributes, Work&& work, Fallback&& fallback,
                      const CallOptions& options = {}, Classify&& classify = {}) const {
    detail::Call course{*this, attributes, options};
    return course.run(work, classify,
                      [&](auto& /*last*/) -> ResultOf<Work> { return fallback(course.setback()); });
  }

  /// The same with no fallback: it gives the last attempt's result or exception, or throws Refused if none
  /// was made.
  template <std::invocable Work, class Classify = ExceptionsFail>
  ResultOf<Work> call(Attributes attributes, Work&& work, const CallOptions& options = {},
                      Classify&& classify = {}) const {
    detail::Call course{*this, attributes, options};
    return course.run(work, classify, [&](auto& last) -> ResultOf<Work> {
      if (course.setback().attempts == 0) throw Refused(course.setback().decision);
      return std::move(last).unwrap();
    });
  }

  [[nodiscard]] std::string_view name() const { return name_; }

 private:
  friend class Engine;
  friend class detail::Call;
  Policy(api::Core& core, std::string_view name, std::size_t id) : core_(&core), name_(name), id_(id) {}

  api::Core* core_;
  std::string_view name_;
  std::size_t id_;
};

/// One check of a batch.
struct Check {
  Policy policy;
  AttributeList attributes{};
  std::int64_t cost = 1;
};

/// Rules and the store that holds their state. Safe on any thread; a process needs only one.
class Engine {
 public:
  /// Throws Error for bad options, or when Redis rejects the credentials. An absent Redis is no error.
  explicit Engine(const Rules& rules, const Options& options = {});
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;
  /// Waits until every asynchronous check and submission has been answered, and up to 10 s for an absent
  /// Redis if it has charges or refunds to tell it of.
  ~Engine();

  /// Throws RequestError if the rules have no such policy, limit or breaker.
  [[nodiscard]] Policy policy(std::string_view name) const;

  /// Throws RequestError if the rules have no such queue, and Error on the memory store.
  [[nodiscard]] Queue queue(std::string_view name) const;

  /// Independent decisions, in order, never held. If one request is bad, it throws and none is charged.
  [[nodiscard]] std::vector<Decision> check(std::span<const Check> batch) const;

  /// A ticket from its text, which any node may have given out. It is not given back when it goes.
  /// Throws RequestError if the text is no ticket.
  [[nodiscard]] Ticket ticket(std::string_view text) const;

  /// Gives the latest value of a signal that limits `adapt` to; 0.85 is 85%. The fleet acts on the mean of
  /// its sources. Throws RequestError if no rule takes that signal, or the value is not finite.
  void signal(std::string_view name, double value, std::string_view source = {}) const;

  /// Puts new rules in force. What each key has used carries over.
  void reload(const Rules& rules);

 private:
  std::unique_ptr<api::Core> core_;
};

}  // namespace penstock
