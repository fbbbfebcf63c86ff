// What the engine and the queues answer, as whole HTTP responses.
#pragma once

#include <penstock/decision.hpp>
#include <penstock/job.hpp>
#include <span>

#include "server/http/response.hpp"

namespace penstock::server::http {

/// These detach the decisions' tickets.
void write_decision(std::string& out, const Decision& decision, Framing framing);
void write_gate_decision(std::string& out, const Decision& decision, Status deny_status, Framing framing);
void write_batch(std::string& out, std::span<const Decision> decisions, Framing framing);
void write_receipt(std::string& out, const Receipt& receipt, Framing framing);
void write_renewal(std::string& out, TicketStatus status, Framing framing);
/// `id` is a real one.
void write_job(std::string& out, Status status, std::string_view queue, std::string_view id,
               const JobStatus& job, Framing framing);

}  // namespace penstock::server::http
