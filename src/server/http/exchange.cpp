#include "server/http/exchange.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/report_fields.hpp"
#include "text/quote.hpp"

namespace penstock::server::http {
namespace {

using store::Action;

/// A connection keeps room for this many decisions between requests.
constexpr std::size_t kept_decisions = 128;

struct Route {
  std::string_view prefix;
  Action action;
};
constexpr std::array<Route, 3> routes{{
    {"/v1/check/", Action::take},
    {"/v1/refund/", Action::refund},
    {"/v1/charge/", Action::charge},
}};

constexpr std::string_view report_path = "/v1/report/";
constexpr std::string_view renew_path = "/v1/renew/";

Problem only(std::string_view allow_header, std::string_view methods) {
  return {Status::method_not_allowed, fmt::format("this path takes {}", methods), allow_header};
}

Problem only_post() { return only("Allow: POST\r\n", "POST"); }

std::optional<Problem> job_for(const rules::Rulebook& book, const rules::Policy* policy, Action action,
                                const Input& input, bool can_wait, engine::Job& job) {
  if (policy == nullptr) return Problem{Status::not_found, book.unknown(input.name)};
  if (auto fault =
          engine::make_job(*policy, {action, input.attributes, input.cost.value_or(1), can_wait}, job)) {
    return Problem{Status::bad_request, std::move(*fault)};
  }
  return std::nullopt;
}

}  // namespace

bool Exchange::begin(const Request& request) {
  // The extra one keeps an answer that comes at once from being taken for a late one.
  undecided_ = 1;
  problem_ = route(request);
  return --undecided_ == 0;
}

void Exchange::arrived() {
  if (--undecided_ == 0) on_decided_();
}

std::optional<Problem> Exchange::route(const Request& request) {
  const std::string_view target = request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  const std::string_view query = target.substr(std::min(target.size(), path.size() + 1));

  // Probes come without a token, and learn nothing that needs one.
  if (path == "/healthz" || path == "/readyz") {
    if (request.method != Method::get && request.method != Method::head)
      return only("Allow: GET, HEAD\r\n", "GET");
    answer_ = Answer::health;
    health_ = path == "/readyz" && context_.lane != nullptr && !context_.lane->ready() ? "degraded" : "ok";
    return std::nullopt;
  }
  if (auto refusal = context_.guard.refusal(request)) return refusal;

  for (const Route& route : routes) {
    if (!path.starts_with(route.prefix)) continue;
    if (request.method != Method::post && route.action != Action::take) return only_post();
    if (request.method != Method::post && request.method != Method::get) {
      return only("Allow: GET, POST\r\n", "GET or POST");
    }
    return begin_one(route.action, path.substr(route.prefix.size()), query, request.body);
  }
  for (const auto& [prefix, answer] : {std::pair{report_path, Answer::receipt}, {renew_path, Answer::renewal}}) {
    if (!path.starts_with(prefix)) continue;
    if (request.method != Method::post) return only_post();
    return begin_on_ticket(answer, path.substr(prefix.size()), query, request.body);
  }
  if (path == "/v1/check") {
    if (request.method != Method::post) return only_post();
    if (!query.empty())
      return Problem{Status::bad_request, "a batch takes no query; for one check, use /v1/check/NAME"};
    return begin_batch(request.body);
  }
  return Problem{Status::not_found, fmt::format("there is no path {}; try /v1/check/NAME", quote(path))};
}

std::optional<Problem> Exchange::begin_one(Action action, std::string_view name, std::string_view query,
                                           const std::string& body) {
  if (auto problem = context_.reader.read_one(name, query, body)) return problem;
  const Input& input = context_.reader.input();
  const rules::Rulebook& book = context_.engine.rules();
  const rules::Policy* policy = book.find(input.name);
  // The place is taken first. Without one, a request that would have to wait is refused, and not charged.
  const bool may_be_held = policy != nullptr && policy->waits && action == Action::take && input.cost != 0 &&
                           input.hold.value_or(true);
  Quota::Share place = may_be_held ? context_.held.take() : nullptr;
  if (auto problem = job_for(book, policy, action, input, !may_be_held || place, context_.job))
    return problem;
  holding_ = std::move(place);
  answer_ = Answer::decision;
  decide({&context_.job, 1});
  return std::nullopt;
}

std::optional<Problem> Exchange::begin_batch(const std::string& body) {
  const rules::Rulebook& book = context_.engine.rules();
  std::vector<engine::Job>& jobs = context_.batch;
  jobs.clear();
  const auto add_job = [&](const Input& input) {
    return job_for(book, book.find(input.name), Action::take, input, true, jobs.emplace_back());
  };
  if (auto problem = context_.reader.read_batch(body, add_job)) return problem;
  answer_ = Answer::batch;
  decide(jobs);
  return std::nullopt;
}

std::optional<Problem> Exchange::begin_on_ticket(Answer answer, std::string_view ticket, std::string_view query,
                                                 const std::string& body) {
  const std::optional<engine::Stub> stub = engine::Stub::parse(ticket, context_.engine.rules());
  if (!stub) return Problem{Status::bad_request, std::string{engine::garbled_ticket}};
  answer_ = answer;
  if (answer == Answer::renewal) {
    ++undecided_;
    context_.desk.renew(*stub, [this](TicketStatus status) {
      receipt_ = {.status = status};
      arrived();
    });
    return std::nullopt;
  }

  if (auto problem = context_.reader.read_fields(query, body)) return problem;
  Report report;
  if (auto fault = engine::read_report(context_.reader.input().attributes, report)) {
    return Problem{Status::bad_request, std::move(*fault)};
  }
  ++undecided_;
  context_.desk.report(*stub, report, [this](const Receipt& receipt) {
    receipt_ = receipt;
    arrived();
  });
  return std::nullopt;
}

void Exchange::decide(std::span<engine::Job> jobs) {
  decisions_.resize(jobs.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    DecisionCallback done = [this, i](const Decision& later) {
      decisions_[i] = later;
      arrived();
    };
    if (std::optional<Decision> decision = context_.desk.check(jobs[i], done)) {
      decisions_[i] = std::move(*decision);
    } else {
      ++undecided_;
    }
  }
}

std::chrono::milliseconds Exchange::hold_for() const {
  return holding_ ? decisions_.front().wait : std::chrono::milliseconds{0};
}

void Exchange::finish(std::string& out, Framing framing) {
  holding_.reset();
  if (problem_) {
    write_problem(out, *problem_, framing);
  } else if (answer_ == Answer::decision) {
    write_decision(out, decisions_.front(), framing);
  } else if (answer_ == Answer::batch) {
    write_batch(out, decisions_, framing);
    if (decisions_.capacity() > kept_decisions) std::vector<Decision>{}.swap(decisions_);
  } else if (answer_ == Answer::receipt) {
    write_receipt(out, receipt_, framing);
  } else if (answer_ == Answer::renewal) {
    write_renewal(out, receipt_.status, framing);
  } else {
    write_status(out, health_, framing);
  }
  // A ticket that was not sent gives back what it holds.
  decisions_.clear();
}

}  // namespace penstock::server::http
