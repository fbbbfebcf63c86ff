#include "server/resp/pipeline.hpp"

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <utility>

#include "engine/report_fields.hpp"
#include "rules/quantities.hpp"
#include "server/fields.hpp"
#include "server/reply_memory.hpp"
#include "text/ascii.hpp"
#include "text/quote.hpp"
#include "text/scan.hpp"

namespace penstock::server::resp {
namespace {

using store::Action;

/// Enough to fill all the batches that a lane keeps in flight.
constexpr std::size_t max_gaps = 1024;
/// Replies leave in pieces of about this size, since each may hold a fallback of 64 KiB.
constexpr std::size_t piece_bytes = 65536;

/// Valid until the next call.
std::vector<Attribute>& as_attributes(Words pairs) {
  thread_local std::vector<Attribute> attributes;
  attributes.clear();
  for (std::size_t at = 0; at + 1 < pairs.size(); at += 2) attributes.emplace_back(pairs[at], pairs[at + 1]);
  return attributes;
}

void write_decision(const Decision& decision, Writer reply) {
  reply.array(11).flag(decision.allowed).text(to_string(decision.reason)).text_or_null(decision.by);
  if (!decision.names_a_limit()) {
    reply.null().null();
  } else {
    reply.integer(decision.limit).integer(decision.remaining);
  }
  if (decision.retry_after) {
    reply.integer(decision.retry_after->count());
  } else {
    reply.null();
  }
  reply.integer(decision.reset_after.count()).integer(decision.wait.count()).flag(decision.degraded);
  reply.text_or_null(decision.ticket ? decision.ticket.detach() : "").text_or_null(decision.fallback);
}

void write_throttle(const Decision& decision, Writer reply) {
  if (decision.reason == Reason::unavailable) {
    reply.error("UNAVAILABLE Redis did not answer in time");
    return;
  }
  reply.array(5).flag(!decision.allowed).integer(decision.limit).integer(decision.remaining);
  reply.integer(!decision.allowed && decision.retry_after ? whole_seconds(*decision.retry_after) : -1);
  reply.integer(whole_seconds(decision.reset_after));
}

}  // namespace

bool Pipeline::start(Words words) {
  const auto is = [&](std::string_view name) { return same_words(words.front(), name); };
  Fault fault;
  if (is("PS.CHECK")) {
    fault = check(Action::take, words);
  } else if (is("CL.THROTTLE")) {
    fault = throttle(words);
  } else if (is("PS.REPORT")) {
    fault = report(words);
  } else if (is("PS.RENEW")) {
    fault = renew(words);
  } else if (is("PS.REFUND")) {
    fault = check(Action::refund, words);
  } else if (is("PS.CHARGE")) {
    fault = check(Action::charge, words);
  } else {
    return false;
  }
  if (fault) reply().error("ERR " + *fault);
  return true;
}

Pipeline::Fault Pipeline::check(Action action, Words words) {
  if (words.size() % 2 != 0) return fmt::format("write {} name [attribute value]...", words.front());
  const rules::Rulebook& book = context_.engine.rules();
  const rules::Policy* policy = book.find(words[1]);
  if (policy == nullptr) return book.unknown(words[1]);

  std::vector<Attribute>& attributes = as_attributes(words.subspan(2));
  std::optional<std::int64_t> cost;
  const auto is_cost = [](const Attribute& field) { return field.name() == "cost"; };
  for (const Attribute& field : attributes) {
    if (Fault fault = is_cost(field) ? read_cost(field.value(), cost) : std::nullopt) return fault;
  }
  if (cost) std::erase_if(attributes, is_cost);
  if (Fault fault =
          engine::make_job(context_.engine, *policy, {action, attributes, cost.value_or(1)}, context_.job))
    return fault;
  leave_gap(Form::decision, answers_.check(context_.job));
  return std::nullopt;
}

Pipeline::Fault Pipeline::throttle(Words words) {
  if (words.size() != 5 && words.size() != 6)
    return "write CL.THROTTLE key max_burst count period [quantity]";
  const std::int64_t max_burst = rules::parse_cost(words[2]).value_or(-1);
  const std::int64_t count = rules::parse_cost(words[3]).value_or(0);
  const std::chrono::seconds period{rules::parse_cost(words[4]).value_or(0)};
  std::string_view quantity_text = words.size() == 6 ? words[5] : "1";
  const bool refunds = skip(quantity_text, '-');
  const std::optional<std::int64_t> quantity = rules::parse_cost(quantity_text);
  if (max_burst < 0) return "max_burst must be a whole number below 10^12";
  if (count == 0) return "count must be a whole number from 1 to 10^12";
  if (period.count() == 0) return "period must be a whole number of seconds, up to 366 days";
  if (!quantity) return "quantity must be a whole number from -10^12 to 10^12";

  // redis-cell never refuses a look, and a refund of nothing is such a look.
  const Action action = refunds || quantity == 0 ? Action::refund : Action::take;
  const std::array attributes{Attribute{"db", handshake_.database()}, Attribute{"key", words[1]}};
  try {
    const rules::Policy& policy = context_.ad_hoc.throttle({count, period}, max_burst + 1);
    if (Fault fault =
            engine::make_job(context_.engine, policy, {action, {attributes}, *quantity}, context_.job))
      return fault;
  } catch (const RulesError& error) {
    return error.what();
  }
  leave_gap(Form::throttle, answers_.check(context_.job));
  return std::nullopt;
}

Pipeline::Fault Pipeline::report(Words words) {
  if (words.size() < 3 || words.size() % 2 == 0) {
    return "write PS.REPORT ticket outcome [latency_ms N] [retry_after_ms N]";
  }
  const std::optional<engine::Stub> stub = engine::Stub::parse(words[1], context_.engine.rules());
  if (!stub) return std::string{engine::garbled_ticket};
  std::vector<Attribute>& fields = as_attributes(words.subspan(3));
  fields.emplace_back("outcome", words[2]);
  Report report;
  if (Fault fault = engine::read_report(fields, report)) return fault;
  leave_gap(Form::receipt, answers_.report(*stub, report));
  return std::nullopt;
}

Pipeline::Fault Pipeline::renew(Words words) {
  if (words.size() != 2) return "write PS.RENEW ticket";
  const std::optional<engine::Stub> stub = engine::Stub::parse(words[1], context_.engine.rules());
  if (!stub) return std::string{engine::garbled_ticket};
  leave_gap(Form::renewal, answers_.renew(*stub));
  return std::nullopt;
}

bool Pipeline::full() const { return gaps_.size() >= max_gaps || text_.size() >= output_bytes; }

std::size_t Pipeline::reply_bytes(Words words) const {
  const bool checks = words.size() > 1 && same_words(words.front(), "PS.CHECK");
  const rules::Policy* policy = checks ? context_.engine.rules().find(words[1]) : nullptr;
  return answer_bytes + (policy != nullptr ? fallback_bytes(*policy) : 0);
}

bool Pipeline::finish(std::string& out) {
  for (; gaps_written_ < gaps_.size(); ++gaps_written_) {
    if (out.size() >= piece_bytes) return false;
    const Gap& gap = gaps_[gaps_written_];
    out.append(text_, text_written_, gap.place_in_text - text_written_);
    text_written_ = gap.place_in_text;
    fill(gap, {out, gap.version});
  }
  out.append(text_, std::exchange(text_written_, 0));
  gaps_written_ = 0;

  answers_.clear();
  text_.clear();
  gaps_.clear();
  if (text_.capacity() > output_bytes) text_.shrink_to_fit();
  if (gaps_.capacity() > max_gaps) gaps_.shrink_to_fit();
  return true;
}

void Pipeline::fill(const Gap& gap, Writer reply) const {
  if (gap.form == Form::decision) {
    write_decision(answers_.decisions()[gap.answer], reply);
  } else if (gap.form == Form::throttle) {
    write_throttle(answers_.decisions()[gap.answer], reply);
  } else {
    const Receipt& receipt = answers_.receipts()[gap.answer];
    if (gap.form == Form::receipt) reply.array(3).flag(receipt.retry).integer(receipt.retry_after.count());
    reply.text(to_string(receipt.status));
  }
}

}  // namespace penstock::server::resp
