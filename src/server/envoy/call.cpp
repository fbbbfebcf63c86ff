// Envoy's own service adds a request's hits first, and refuses it if the total is then above the limit. Here
// that is a charge to a fixed window one larger than the limit: it is above the limit when nothing remains.
#include "server/envoy/call.hpp"

#include <fmt/core.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <limits>

#include "server/reply_memory.hpp"
#include "text/quote.hpp"

namespace penstock::server::envoy {
namespace {

using rules::envoy::units;
using std::chrono::seconds;
using store::Action;

constexpr std::uint32_t most_on_the_wire = std::numeric_limits<std::uint32_t>::max();

std::uint32_t for_the_wire(std::int64_t count) {
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(count, 0, most_on_the_wire));
}

/// Room for this many descriptors is kept between requests.
constexpr std::size_t kept_parts = 8;

Failure invalid(std::string cause) { return {Failure::Kind::invalid, std::move(cause)}; }

std::int64_t cost_of(const Request& request, const Descriptor& descriptor) {
  const std::uint64_t hits = descriptor.hits_addend.value_or(std::max(request.hits_addend, 1U));
  return static_cast<std::int64_t>(std::min<std::uint64_t>(hits, algorithms::max_count));
}

/// Part of the stored format. A name too long for an attribute is hashed rather than refused, because
/// Envoy's own clients choose the values, and an error would let them through.
void name_counter(std::string& name, std::string_view domain, std::span<const Attribute> entries) {
  const auto add = [&](std::string_view text) {
    name.append(std::to_string(text.size())).append(":") += text;
  };
  name.clear();
  add(domain);
  for (const Attribute& entry : entries) {
    add(entry.name());
    add(entry.value());
  }
  if (name.size() <= engine::max_value_bytes) return;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(name.data()), name.size(), digest.data());
  name.assign("#").append(digest.begin(), digest.end());
}

bool reads_overlong_value(const rules::Policy& policy, std::span<const Attribute> entries) {
  const auto is_read = [&](const Attribute& entry) {
    return std::ranges::any_of(policy.limits, [&](const rules::Limit* limit) {
      if (limit->rule.shadow) return false;
      return std::ranges::count(limit->per, entry.name()) > 0 ||
             std::ranges::count(limit->tested, entry.name()) > 0 || limit->rule.fair_by == entry.name();
    });
  };
  return std::ranges::any_of(entries, [&](const Attribute& entry) {
    return entry.value().size() > engine::max_value_bytes && is_read(entry);
  });
}

void describe_window(const Decision& decision, bool refund, DescriptorStatus& status) {
  status.over_limit = !refund && decision.remaining == 0;
  status.limit_remaining = for_the_wire(decision.remaining - 1);
  status.until_reset = std::chrono::ceil<seconds>(decision.reset_after);
  if (status.until_reset > seconds{0}) return;
  // The store knows no end for a window in which nothing is used.
  const seconds length = units[status.current_limit->unit].length;
  status.until_reset =
      length - std::chrono::floor<seconds>(std::chrono::system_clock::now().time_since_epoch()) % length;
}

/// To the desk a window's request is a charge, which is never refused.
void count_verdict(engine::Meter* meter, const Decision& charge, bool over_limit, bool shadow_mode) {
  static const rules::Name name = rules::intern("envoy:ratelimit");
  if (meter == nullptr) return;
  if (over_limit && shadow_mode) meter->count_shadow({.limit = name}, {}, false);
  meter->count(name, charge.allowed && over_limit && !shadow_mode ? Reason::limited : charge.reason,
               charge.degraded);
}

void describe_policy(const Decision& decision, DescriptorStatus& status) {
  status.over_limit = !decision.allowed;
  if (decision.by.empty()) return;
  const auto* const unit = std::ranges::find_if(
      units, [&](const rules::envoy::Unit& known) { return known.length == decision.rate.period; });
  status.current_limit = {for_the_wire(decision.rate.count),
                          static_cast<std::uint32_t>(unit == units.end() ? 0 : unit - units.begin()),
                          std::string{decision.by}};
  status.limit_remaining = for_the_wire(decision.remaining);
  status.until_reset = std::chrono::ceil<seconds>(
      decision.allowed ? decision.reset_after : decision.retry_after.value_or(decision.reset_after));
}

/// The refusal's wait no longer holds once its cost has been charged.
void describe_charge(const Decision& charge, DescriptorStatus& status) {
  if (!charge.allowed || !charge.names_a_limit()) return;
  status.limit_remaining = std::min(status.limit_remaining, for_the_wire(charge.remaining));
  status.until_reset = std::max(status.until_reset, std::chrono::ceil<seconds>(charge.reset_after));
}

}  // namespace

std::optional<Failure> Call::begin(Request& request) {
  answers_.clear();
  if (auto failure = match(request)) return failure;
  has_room_ = reserve_reply(context_.reply_memory, reply_memory_, reply_bytes(request));
  if (!has_room_) {
    reset();
    return std::nullopt;
  }
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (parts_[i].kind == Part::Kind::window) count_in_window(request, i);
    if (parts_[i].kind == Part::Kind::policy) parts_[i].check = answers_.check(context_.jobs[i]);
  }
  if (std::ranges::count(parts_, Part::Kind::policy, &Part::kind) == 0) return std::nullopt;
  if (answers_.decided()) {
    correct_counts(request);
  } else {
    saved_.assign(request);
    awaits_correction_ = true;
  }
  return std::nullopt;
}

std::size_t Call::reply_bytes(const Request& request) const {
  std::size_t bytes = request.text_bytes() + (request.entries.size() * sizeof(Attribute));
  for (const DescriptorStatus& status : response_.statuses)
    bytes += answer_bytes + (status.current_limit ? status.current_limit->name.size() : 0);
  return bytes;
}

void Call::on_answers() {
  if (std::exchange(awaits_correction_, false)) correct_counts(saved_.request());
  if (answers_.decided()) on_decided_();
}

/// A check charges exactly when it allows, which is wrong in two cases. Nothing marks the cost that Envoy
/// sends after a response, so a descriptor's own cost is charged even if it was refused. And a check that was
/// allowed only after Envoy had been told OVER_LIMIT is refunded.
void Call::correct_counts(Request& request) {
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    if (part.kind != Part::Kind::policy || part.refund || part.cost == 0) continue;
    const bool charged = answers_.decisions()[part.check].allowed;
    const bool should_count = part.always_counts || (charged && !part.told_over_limit);
    if (charged == should_count) continue;

    // The rules may have been reloaded since the check.
    const rules::Policy* policy = context_.engine.rules().find(request.domain);
    const std::span<const Attribute> entries = request.entries_of(request.descriptors[i]);
    const engine::Request correction{should_count ? Action::charge : Action::refund, entries, part.cost};
    if (policy == nullptr || engine::make_job(context_.engine, *policy, correction, context_.job)) continue;
    const std::size_t position = answers_.check(context_.job);
    if (should_count) part.charge = position;
  }
}

std::optional<Failure> Call::match(Request& request) {
  if (request.domain.empty()) return invalid("the request has no domain");
  if (request.descriptors.empty()) return invalid("the request has no descriptors");
  parts_.clear();
  response_.statuses.assign(request.descriptors.size(), {});

  const rules::Rulebook& book = context_.engine.rules();
  const auto tree = book.domains().find(request.domain);
  const rules::Policy* policy = book.find(request.domain);
  if (policy == nullptr && book.domains().empty()) {
    return Failure{Failure::Kind::unknown_domain, book.unknown(request.domain)};
  }
  for (const Descriptor& descriptor : request.descriptors) {
    Part& part = parts_.emplace_back(Part{.refund = descriptor.is_negative_hits,
                                          .always_counts = descriptor.hits_addend.has_value(),
                                          .cost = cost_of(request, descriptor)});
    if (!descriptor.override_limit || (policy == nullptr && tree == book.domains().end())) continue;
    if (descriptor.override_limit->unit == 0 || descriptor.override_limit->unit >= units.size()) {
      return invalid("a descriptor's limit needs a unit from SECOND to YEAR");
    }
    part.kind = Part::Kind::window;
    response_.statuses[parts_.size() - 1].current_limit = descriptor.override_limit;
  }
  if (policy != nullptr) return match_policy(request, *policy);
  if (tree != book.domains().end()) match_tree(request, tree->second);
  return std::nullopt;
}

void Call::match_tree(Request& request, const rules::envoy::Descriptor& root) {
  std::vector<std::string_view> replaced;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    if (part.kind == Part::Kind::settled)
      part.rule = root.find_limit(request.entries_of(request.descriptors[i]));
    if (part.rule != nullptr)
      replaced.insert(replaced.end(), part.rule->replaces.begin(), part.rule->replaces.end());
  }
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    if (part.rule == nullptr) continue;
    if (part.rule->unlimited) {
      response_.statuses[i].limit_remaining = most_on_the_wire;
    } else if (std::ranges::count(replaced, part.rule->name) == 0) {
      part.kind = Part::Kind::window;
      part.shadow_mode = part.rule->shadow_mode;
      part.quota_mode = part.rule->quota_mode;
      response_.statuses[i].current_limit = {part.rule->requests_per_unit, part.rule->unit, part.rule->name};
    }
  }
}

std::optional<Failure> Call::match_policy(Request& request, const rules::Policy& policy) {
  if (policy.reports || policy.waits) {
    return invalid(fmt::format("{} {}, which Envoy's rate limit filter cannot do", quote(request.domain),
                               policy.reports ? "needs its calls reported" : "makes callers wait"));
  }
  if (context_.jobs.size() < parts_.size()) context_.jobs.resize(parts_.size());
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    if (part.kind != Part::Kind::settled) continue;
    const std::span<const Attribute> entries = request.entries_of(request.descriptors[i]);
    // An error would let through whoever sends Envoy a long enough header.
    if (reads_overlong_value(policy, entries)) {
      response_.statuses[i].over_limit = true;
      continue;
    }
    if (auto fault = engine::make_job(context_.engine, policy,
                                      {part.refund ? Action::refund : Action::take, entries, part.cost},
                                      context_.jobs[i])) {
      return invalid(fmt::format("descriptor {}: {}", i, *fault));
    }
    part.kind = Part::Kind::policy;
  }
  return std::nullopt;
}

void Call::count_in_window(Request& request, std::size_t index) {
  thread_local std::string counter;
  name_counter(counter, request.domain, request.entries_of(request.descriptors[index]));
  Part& part = parts_[index];
  const Limit& limit = *response_.statuses[index].current_limit;
  const rules::Policy& window = context_.ad_hoc.window({limit.requests_per_unit, units[limit.unit].length});
  const std::array attributes{Attribute{"descriptor", counter}};
  // The cost and the attribute have been brought within their bounds.
  static_cast<void>(engine::make_job(
      context_.engine, window,
      {part.refund ? Action::refund : Action::charge, std::span<const Attribute>{attributes}, part.cost},
      context_.job));
  part.check = answers_.check(context_.job);
}

void Call::reset() {
  answers_.clear();
  reply_memory_.reset();
  saved_.shrink();
  parts_.clear();
  response_.statuses.clear();
  if (parts_.capacity() <= kept_parts) return;
  std::vector<Part>{}.swap(parts_);
  response_ = {};
}

bool Call::finish(bool silent) {
  bool undecided = false;
  std::optional<bool> quotas_spent;
  response_.over_limit = !has_room_;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    DescriptorStatus& status = response_.statuses[i];
    if (part.kind != Part::Kind::settled) {
      const Decision& decision = answers_.decisions()[part.check];
      if (decision.reason == Reason::unavailable) {
        status.over_limit = !silent || !decision.degraded;
        status.until_reset = seconds{1};
        undecided |= !status.over_limit && !part.shadow_mode;
      } else if (part.kind == Part::Kind::window) {
        describe_window(decision, part.refund, status);
      } else {
        describe_policy(decision, status);
      }
    }
    if (part.charge) describe_charge(answers_.decisions()[*part.charge], status);
    part.told_over_limit = status.over_limit;
    if (part.kind == Part::Kind::window && !part.refund)
      count_verdict(context_.desk.meter(), answers_.decisions()[part.check], status.over_limit,
                    part.shadow_mode);
    status.over_limit &= !part.shadow_mode;
    if (part.quota_mode) quotas_spent = quotas_spent.value_or(true) && status.over_limit;
    response_.over_limit |= status.over_limit && !part.quota_mode;
  }
  response_.over_limit |= quotas_spent.value_or(false);
  return response_.over_limit || !undecided;
}

}  // namespace penstock::server::envoy
