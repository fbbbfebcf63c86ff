#include "server/http/exchange.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/report_fields.hpp"
#include "server/envoy/json.hpp"
#include "server/http/answers.hpp"
#include "server/http/signals.hpp"
#include "server/reply_memory.hpp"
#include "text/quote.hpp"

namespace penstock::server::http {
namespace {

using store::Action;

constexpr std::string_view openapi =
#include "openapi.json.inc"
    ;

struct Route {
  std::string_view prefix;
  Action action;
};
constexpr std::array<Route, 3> routes{{
    {"/v1/check/", Action::take},
    {"/v1/refund/", Action::refund},
    {"/v1/charge/", Action::charge},
}};

constexpr std::string_view queues_path = "/v1/queues/";
constexpr std::string_view report_path = "/v1/report/";
constexpr std::string_view renew_path = "/v1/renew/";
constexpr std::string_view signals_path = "/v1/signals/";

Problem unknown(const rules::Rulebook& book, std::string_view name) {
  return {Status::not_found, book.unknown(name)};
}

std::optional<Problem> as_problem(std::optional<std::string> fault) {
  if (fault) return Problem{Status::bad_request, std::move(*fault)};
  return std::nullopt;
}

Problem as_problem(const envoy::Failure& failure) {
  return {failure.kind == envoy::Failure::Kind::invalid ? Status::bad_request : Status::not_found,
          failure.cause};
}

}  // namespace

bool Exchange::begin(const Request& request) {
  problem_ = route(request);
  return answers_.decided() && envoy_call_.decided() && job_call_.decided();
}

std::optional<Problem> Exchange::route(const Request& request) {
  const std::string_view target = request.target;
  const std::string_view path = target.substr(0, target.find('?'));

  // Probes come without a token, and learn nothing that needs one.
  if (path == "/healthz") return begin_document(Answer::health, request);
  if (path == "/readyz") return begin_document(Answer::readiness, request);
  if (path == "/healthcheck") return begin_document(Answer::envoy_health, request);
  if (path.starts_with(gate_path)) return begin_at_gate(request, path.substr(gate_path.size()));
  if (auto refusal = context_.guard.refusal(request)) return refusal;
  return route_guarded(request, path, target.substr(std::min(target.size(), path.size() + 1)));
}

std::optional<Problem> Exchange::route_guarded(const Request& request, std::string_view path,
                                               std::string_view query) {
  const bool posts = request.method == Method::post;
  for (const Route& route : routes) {
    if (!path.starts_with(route.prefix)) continue;
    if (!posts && route.action != Action::take) return only_post();
    if (!posts && request.method != Method::get) return only("Allow: GET, POST\r\n", "GET or POST");
    return begin_one(route.action, path.substr(route.prefix.size()), query, request.body);
  }
  for (const auto& [prefix, answer] :
       {std::pair{report_path, Answer::receipt}, {renew_path, Answer::renewal}}) {
    if (!path.starts_with(prefix)) continue;
    if (!posts) return only_post();
    return begin_on_ticket(answer, path.substr(prefix.size()), query, request.body);
  }
  if (path.starts_with(queues_path)) {
    answer_ = Answer::job;
    return job_call_.begin(request, path.substr(queues_path.size()), query);
  }
  if (path == "/v1/check") {
    if (!posts) return only_post();
    if (!query.empty()) return as_problem("a batch takes no query; for one check, use /v1/check/NAME");
    return begin_batch(request.body);
  }
  if (path.starts_with(signals_path)) return begin_signal(request, path.substr(signals_path.size()), query);
  if (path == "/json") return posts ? begin_envoy(request.body) : only_post();
  if (path == "/openapi.json") return begin_document(Answer::openapi, request);
  return Problem{Status::not_found, fmt::format("there is no path {}; try /v1/check/NAME", quote(path))};
}

std::optional<Problem> Exchange::begin_document(Answer answer, const Request& request) {
  if (request.method != Method::get && request.method != Method::head)
    return only("Allow: GET, HEAD\r\n", "GET");
  answer_ = answer;
  return std::nullopt;
}

std::optional<Problem> Exchange::begin_one(Action action, std::string_view name, std::string_view query,
                                           const std::string& body) {
  if (auto problem = context_.reader.read_one(name, query, body)) return problem;
  const Input& input = context_.reader.input();
  const rules::Rulebook& book = context_.engine.rules();
  const rules::Policy* policy = book.find(input.name);
  if (policy == nullptr) return unknown(book, input.name);
  return begin_decision(Answer::decision, *policy, {action, input.attributes, input.cost.value_or(1)},
                        input.hold.value_or(true));
}

std::optional<Problem> Exchange::begin_at_gate(const Request& request, std::string_view name_and_path) {
  if (auto refusal = context_.guard.refusal_at_gate(request, peer_.called_port)) return refusal;
  const std::string_view name = name_and_path.substr(0, name_and_path.find('/'));
  const rules::Rulebook& book = context_.engine.rules();
  if (auto problem =
          context_.gate.read(book.gate(), request, name_and_path.substr(name.size()), peer_.address)) {
    return problem;
  }
  const rules::Policy* policy = book.find(name);
  if (policy == nullptr) return unknown(book, name);
  if (policy->reports)
    return as_problem(fmt::format("{} needs its calls reported, which a proxy cannot do", quote(name)));
  if (auto problem = context_.gate.unsent_part(*policy)) return problem;
  deny_status_ = static_cast<Status>(book.gate().deny_status);
  return begin_decision(Answer::gate, *policy, {.attributes = context_.gate.attributes()}, true);
}

std::optional<Problem> Exchange::begin_decision(Answer answer, const rules::Policy& policy,
                                                engine::Request request, bool hold) {
  // The place is taken first. Without one, a request that would have to wait is refused, and not charged.
  const bool may_be_held = hold && policy.waits && request.action == Action::take && request.cost != 0;
  Semaphore::Permit place = may_be_held ? context_.held.try_acquire() : nullptr;
  request.can_wait = !may_be_held || place;
  if (auto problem = as_problem(engine::make_job(context_.engine, policy, request, context_.job)))
    return problem;
  holding_ = std::move(place);
  could_not_wait_ = !request.can_wait;
  answer_ = answer;
  answers_.check(context_.job);
  return std::nullopt;
}

std::optional<Problem> Exchange::begin_batch(const std::string& body) {
  const rules::Rulebook& book = context_.engine.rules();
  std::vector<engine::Job>& jobs = context_.jobs;
  jobs.clear();
  std::size_t reply_bytes = 0;
  const auto add_job = [&](const Input& input) -> std::optional<Problem> {
    const rules::Policy* policy = book.find(input.name);
    if (policy == nullptr) return unknown(book, input.name);
    reply_bytes += answer_bytes + fallback_bytes(*policy);
    return as_problem(engine::make_job(context_.engine, *policy,
                                       {Action::take, input.attributes, input.cost.value_or(1)},
                                       jobs.emplace_back()));
  };
  if (auto problem = context_.reader.read_batch(body, add_job)) return problem;
  if (reply_bytes > max_reply_bytes) return Problem{Status::content_too_large, std::string{reply_too_large}};
  if (!reserve_reply(context_.reply_memory, reply_memory_, reply_bytes)) return overloaded(reply_memory_full);
  answer_ = Answer::batch;
  for (engine::Job& job : jobs) answers_.check(job);
  return std::nullopt;
}

std::optional<Problem> Exchange::begin_on_ticket(Answer answer, std::string_view ticket,
                                                 std::string_view query, const std::string& body) {
  const std::optional<engine::Stub> stub = engine::Stub::parse(ticket, context_.engine.rules());
  if (!stub) return Problem{Status::bad_request, std::string{engine::garbled_ticket}};
  answer_ = answer;
  if (answer == Answer::renewal) {
    answers_.renew(*stub);
    return std::nullopt;
  }

  if (auto problem = context_.reader.read_fields(query, body)) return problem;
  Report report;
  if (auto problem = as_problem(engine::read_report(context_.reader.input().attributes, report)))
    return problem;
  answers_.report(*stub, report);
  return std::nullopt;
}

std::optional<Problem> Exchange::begin_signal(const Request& request, std::string_view name,
                                              std::string_view query) {
  if (request.method != Method::post) return only_post();
  answer_ = Answer::health;
  if (auto problem = context_.reader.read_fields(query, request.body)) return problem;
  return take_signal(context_.engine, name, context_.reader.input().attributes);
}

std::optional<Problem> Exchange::begin_envoy(const std::string& body) {
  if (auto problem = context_.reader.read_envoy(body)) return problem;
  if (const auto failure = envoy_call_.begin(context_.reader.envoy_request())) return as_problem(*failure);
  answer_ = Answer::envoy;
  return std::nullopt;
}

std::chrono::milliseconds Exchange::hold_for() const {
  return holding_ ? answers_.decisions().front().wait : std::chrono::milliseconds{0};
}

void Exchange::finish(std::string& out, Framing framing) {
  holding_.reset();
  if (std::exchange(could_not_wait_, false) && answers_.decisions().front().reason == Reason::limited)
    context_.note_held_answers_full();
  if (problem_) {
    write_problem(out, *problem_, framing);
  } else {
    write_answer(out, framing);
  }
  answers_.clear();
}

void Exchange::write_answer(std::string& out, Framing framing) {
  switch (answer_) {
    case Answer::decision:
      write_decision(out, answers_.decisions().front(), framing);
      break;
    case Answer::gate:
      write_gate_decision(out, answers_.decisions().front(), deny_status_, framing);
      break;
    case Answer::batch:
      write_batch(out, answers_.decisions(), framing);
      break;
    case Answer::receipt:
      write_receipt(out, answers_.receipts().front(), framing);
      break;
    case Answer::renewal:
      write_renewal(out, answers_.receipts().front().status, framing);
      break;
    case Answer::job:
      job_call_.finish(out, framing);
      break;
    case Answer::envoy:
      write_envoy(out, framing);
      break;
    case Answer::health:
      write_status(out, "ok", framing);
      break;
    case Answer::readiness:
      write_readiness(out, framing);
      break;
    case Answer::envoy_health:
      write_document(out, Status::ok, "text/plain", "OK", framing);
      break;
    case Answer::openapi:
      write_document(out, Status::ok, json_type, openapi, framing);
  }
}

void Exchange::write_readiness(std::string& out, Framing framing) const {
  if (context_.engine.orders().known()) {
    write_status(out, context_.lane == nullptr || context_.lane->ready() ? "ok" : "degraded", framing);
  } else {
    write_document(out, Status::ok, json_type, "{\"status\":\"degraded\",\"orders\":\"unknown\"}\n", framing);
  }
}

void Exchange::write_envoy(std::string& out, Framing framing) {
  envoy_call_.finish();
  const envoy::Response& response = envoy_call_.response();
  write_document(out, response.over_limit ? Status::too_many_requests : Status::ok, json_type,
                 envoy::to_json(response), framing);
  envoy_call_.reset();
}

}  // namespace penstock::server::http
