#include "server/http/answers.hpp"

#include <absl/strings/escaping.h>
#include <simdjson.h>

#include <nlohmann/json.hpp>

#include "server/fields.hpp"
#include "server/http/short_text.hpp"

namespace penstock::server::http {
namespace {

using namespace std::chrono_literals;

/// Leaves the object open. A rule's name needs no escaping, here or in a header.
void add_fixed_fields(ShortText& text, const Decision& decision) {
  text << (decision.allowed ? R"({"allowed":true,"reason":")" : R"({"allowed":false,"reason":")")
       << to_string(decision.reason);
  if (decision.by.empty()) {
    text << R"(","by":null,"limit":null,"remaining":null)";
  } else if (!decision.names_a_limit()) {
    text << R"(","by":")" << decision.by << R"(","limit":null,"remaining":null)";
  } else {
    text << R"(","by":")" << decision.by << R"(","limit":)" << decision.limit << R"(,"remaining":)"
         << decision.remaining;
  }
  text << R"(,"retry_after_ms":)";
  if (decision.retry_after) {
    text << decision.retry_after->count();
  } else {
    text << "null";
  }
  text << R"(,"reset_after_ms":)" << decision.reset_after.count() << R"(,"wait_ms":)" << decision.wait.count()
       << (decision.degraded ? R"(,"degraded":true)" : R"(,"degraded":false)");
}

void add_json(std::string& json, const Decision& decision) {
  ShortText fixed;
  add_fixed_fields(fixed, decision);
  json += fixed.view();
  if (decision.ticket) json.append(R"(,"ticket":")").append(decision.ticket.detach()) += '"';
  if (!decision.fallback.empty()) json.append(R"(,"fallback":)").append(decision.fallback);
  json += '}';
}

void add_headers(ShortText& text, const Decision& decision) {
  const bool can_retry = !decision.allowed && decision.retry_after;
  if (can_retry) text << "Retry-After: " << whole_seconds(*decision.retry_after) << "\r\n";
  if (!decision.names_a_limit()) return;

  text << "RateLimit: \"" << decision.by << "\";r=" << decision.remaining;
  if (decision.retry_after)
    text << ";t=" << whole_seconds(can_retry ? *decision.retry_after : decision.refill_after);
  text << "\r\nRateLimit-Policy: \"" << decision.by << "\";q=";
  if (decision.rate == Rate{}) {
    text << decision.limit << R"(;qu="concurrent-requests")";
  } else {
    text << decision.rate.count;
    // The header has no way to state a window that is not whole seconds.
    if (decision.rate.period % 1s == 0s) text << ";w=" << decision.rate.period / 1s;
  }
  text << "\r\n";
}

Status status_of(const Decision& decision, Status if_refused) {
  if (decision.allowed) return Status::ok;
  return decision.reason == Reason::unavailable || decision.reason == Reason::open ? Status::unavailable
                                                                                   : if_refused;
}

nlohmann::ordered_json json_of(const JobResult& result) {
  nlohmann::ordered_json json{{"status", result.status}, {"content_type", result.content_type}};
  if (simdjson::validate_utf8(result.body)) {
    json["body"] = result.body;
  } else {
    json["body_base64"] = absl::Base64Escape(result.body);
  }
  json["truncated"] = result.truncated;
  return json;
}

void write_with_body(std::string& out, const Decision& decision, Status if_refused, Framing framing) {
  ShortText headers;
  add_headers(headers, decision);
  thread_local std::string body;
  body.clear();
  add_json(body, decision);
  write_document(out, status_of(decision, if_refused), json_type, body += '\n', framing, headers.view());
}

}  // namespace

void write_decision(std::string& out, const Decision& decision, Framing framing) {
  write_with_body(out, decision, Status::too_many_requests, framing);
}

/// A proxy closes a connection that has a body which it does not read. None reads the body of an allowed
/// answer, and nginx, which needs one of these two statuses, reads no body at all.
void write_gate_decision(std::string& out, const Decision& decision, Status deny_status, Framing framing) {
  if (!decision.allowed && deny_status != Status::unauthorized && deny_status != Status::forbidden) {
    write_with_body(out, decision, deny_status, framing);
    return;
  }
  ShortText headers;
  add_headers(headers, decision);
  write_document(out, status_of(decision, deny_status), "", "", framing, headers.view());
}

void write_batch(std::string& out, std::span<const Decision> decisions, Framing framing) {
  std::string body = "[";
  for (const Decision& decision : decisions) {
    if (body.size() > 1) body += ',';
    add_json(body, decision);
  }
  write_document(out, Status::ok, json_type, body += "]\n", framing);
}

void write_receipt(std::string& out, const Receipt& receipt, Framing framing) {
  ShortText body;
  body << R"({"retry":)" << (receipt.retry ? "true" : "false") << R"(,"retry_after_ms":)"
       << receipt.retry_after.count() << R"(,"status":")" << to_string(receipt.status) << "\"}\n";
  write_document(out, Status::ok, json_type, body.view(), framing);
}

void write_renewal(std::string& out, TicketStatus status, Framing framing) {
  if (status == TicketStatus::ok) {
    write_status(out, to_string(status), framing);
  } else if (status == TicketStatus::unavailable) {
    write_problem(out, overloaded("Redis did not answer, so the ticket may not have been renewed"), framing);
  } else {
    write_problem(out,
                  {Status::gone, status == TicketStatus::lapsed
                                     ? "the ticket has lapsed"
                                     : "the ticket has been reported, or Redis has lost its slot"},
                  framing);
  }
}

void write_job(std::string& out, Status status, std::string_view queue, std::string_view id,
               const JobStatus& job, Framing framing) {
  nlohmann::ordered_json body{{"id", id},
                              {"state", to_string(job.state)},
                              {"position", job.position},
                              {"attempts", job.attempts},
                              {"result", nullptr}};
  if (job.result) body["result"] = json_of(*job.result);
  if (!job.error.empty()) body["error"] = job.error;
  ShortText headers;
  if (status == Status::accepted) headers << "Location: /v1/queues/" << queue << "/" << id << "\r\n";
  write_document(out, status, json_type, line_of(body), framing, headers.view());
}

}  // namespace penstock::server::http
