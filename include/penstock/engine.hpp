#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <penstock/attributes.hpp>
#include <penstock/decision.hpp>
#include <penstock/options.hpp>
#include <penstock/rules.hpp>
#include <span>
#include <string_view>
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
};

/// A policy, or a limit by its own name. Cheap to copy, safe on any thread, and it follows reloads.
/// It must not outlive its Engine. Every call throws RequestError for a bad request.
class Policy {
 public:
  /// Takes the cost from every limit of the policy, or from none.
  Decision check(Attributes attributes = {}, CheckOptions options = {}) const;

  /// Calls `done` exactly once, either before returning or later on the engine's own thread.
  /// It may call check_async, but must not throw, block, or make a blocking call.
  void check_async(Attributes attributes, DecisionCallback done, CheckOptions options = {}) const;

  /// Gives units back. No limit rises above full.
  Decision refund(Attributes attributes = {}, std::int64_t cost = 1) const;

  /// Records use that has already happened. No limit refuses it, and it may leave a debt.
  Decision charge(Attributes attributes = {}, std::int64_t cost = 1) const;

  [[nodiscard]] std::string_view name() const { return name_; }

 private:
  friend class Engine;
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
  /// Waits until every asynchronous check has been answered.
  ~Engine();

  /// Throws RequestError if the rules have no such policy or limit.
  [[nodiscard]] Policy policy(std::string_view name) const;

  /// Independent decisions, in order, never held. If one request is bad, it throws and none is charged.
  [[nodiscard]] std::vector<Decision> check(std::span<const Check> batch) const;

  /// Puts new rules in force. What each key has used carries over.
  void reload(const Rules& rules);

 private:
  std::unique_ptr<api::Core> core_;
};

}  // namespace penstock
