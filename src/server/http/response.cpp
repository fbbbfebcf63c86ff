#include "server/http/response.hpp"

#include <fmt/chrono.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "server/http/short_text.hpp"

namespace penstock::server::http {
namespace {

std::string_view title_of(Status status) {
  switch (status) {
    case Status::ok:
      return "OK";
    case Status::accepted:
      return "Accepted";
    case Status::unprocessable:
      return "Unprocessable Content";
    case Status::bad_request:
      return "Bad Request";
    case Status::unauthorized:
      return "Unauthorized";
    case Status::forbidden:
      return "Forbidden";
    case Status::not_found:
      return "Not Found";
    case Status::method_not_allowed:
      return "Method Not Allowed";
    case Status::request_timeout:
      return "Request Timeout";
    case Status::gone:
      return "Gone";
    case Status::content_too_large:
      return "Content Too Large";
    case Status::too_many_requests:
      return "Too Many Requests";
    case Status::headers_too_large:
      return "Request Header Fields Too Large";
    case Status::unavailable:
      return "Service Unavailable";
  }
  // The gate's rules can choose any status.
  return "Refused";
}

std::string_view date() {
  thread_local std::time_t written_at = 0;
  thread_local std::string text;
  if (const std::time_t now = std::time(nullptr); now != written_at) {
    written_at = now;
    text = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(now));
  }
  return text;
}

}  // namespace

void write_document(std::string& out, Status status, std::string_view type, std::string_view body,
                    Framing framing, std::string_view headers) {
  ShortText head;
  head << "HTTP/1.1 " << static_cast<std::int64_t>(status) << " " << title_of(status)
       << "\r\nDate: " << date() << "\r\nCache-Control: no-store";
  if (!type.empty()) head << "\r\nContent-Type: " << type;
  head << "\r\nContent-Length: " << std::ssize(body) << "\r\n" << headers;
  if (!framing.keep_alive) head << "Connection: close\r\n";
  if (framing.keep_alive && framing.http_1_0) head << "Connection: keep-alive\r\n";
  head << "\r\n";
  out += head.view();
  if (!framing.head_only) out += body;
}

std::string line_of(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

void write_status(std::string& out, std::string_view status, Framing framing) {
  ShortText body;
  body << R"({"status":")" << status << "\"}\n";
  write_document(out, Status::ok, json_type, body.view(), framing);
}

void write_problem(std::string& out, const Problem& problem, Framing framing) {
  const nlohmann::ordered_json body{{"type", "about:blank"},
                                    {"title", title_of(problem.status)},
                                    {"status", static_cast<int>(problem.status)},
                                    {"detail", problem.detail}};
  write_document(out, problem.status, "application/problem+json", line_of(body), framing, problem.header);
}

}  // namespace penstock::server::http
