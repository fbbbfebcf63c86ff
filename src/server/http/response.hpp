// HTTP responses to bytes, without I/O. Each `write_` appends a whole one.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "server/http/problem.hpp"

namespace penstock::server::http {

constexpr std::string_view continue_response = "HTTP/1.1 100 Continue\r\n\r\n";

constexpr std::string_view json_type = "application/json";

struct Framing {
  bool keep_alive = false;
  bool http_1_0 = false;
  bool head_only = false;
};

/// Bytes that are not UTF-8 are replaced.
std::string line_of(const nlohmann::ordered_json& json);

void write_status(std::string& out, std::string_view status, Framing framing);
/// `headers` are whole lines of our own words, 400 bytes at most. An empty body needs no `type`.
void write_document(std::string& out, Status status, std::string_view type, std::string_view body,
                    Framing framing, std::string_view headers = "");
void write_problem(std::string& out, const Problem& problem, Framing framing);

}  // namespace penstock::server::http
