#include "server/http/guard.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "rules/quantities.hpp"
#include "server/token.hpp"
#include "text/ascii.hpp"
#include "text/host.hpp"
#include "text/quote.hpp"

namespace penstock::server::http {
namespace {

Problem foreign_host(const Request& request) {
  return {Status::forbidden, fmt::format("the Host {} is foreign; give the server --allow-host or a token",
                                         quote(request.host))};
}

}  // namespace

Guard::Guard(const Settings& settings, Reach listener)
    : token_(settings.token), allowed_hosts_(settings.allowed_hosts), listener_(listener) {}

std::optional<Problem> Guard::refusal(const Request& request) const {
  if (!token_.empty()) {
    if (bears_token(request.authorization, token_)) return std::nullopt;
    return Problem{Status::unauthorized,
                   request.authorization.empty() ? "send the token as Authorization: Bearer TOKEN"
                                                 : "the token is wrong",
                   "WWW-Authenticate: Bearer\r\n"};
  }
  if (!is_our_host(split_host(request.host).host)) return foreign_host(request);
  // `same-site` would let in a page from another port of this host.
  const std::string& site = request.fetch_site;
  if (!site.empty() && site != "none" && site != "same-origin") {
    return Problem{Status::forbidden, "Sec-Fetch-Site shows a request from a web page, which needs a token"};
  }
  if (!request.origin.empty() && !same_words(request.origin, "http://" + request.host)) {
    return Problem{Status::forbidden, "Origin shows a request from a web page, which needs a token"};
  }
  return std::nullopt;
}

std::optional<Problem> Guard::refusal_at_gate(const Request& request, std::uint16_t our_port) const {
  bool passes = false;
  if (!token_.empty()) {
    request.for_each_value("Penstock-Token",
                           [&](std::string_view given) { passes |= is_token(given, token_); });
    if (passes) return std::nullopt;
    return Problem{Status::unauthorized, "the proxy must send the token as Penstock-Token"};
  }
  // A page can add this header only to a request to its own origin, which names our port if it reaches us.
  request.for_each_value("X-Forwarded-For", [&](std::string_view /*hops*/) { passes = true; });
  if (!passes)
    return Problem{Status::forbidden, "without a token, the gate needs X-Forwarded-For from the proxy"};
  const auto [host, port] = split_host(request.host);
  if (rules::parse_cost(port).value_or(80) == our_port && !is_our_host(host)) return foreign_host(request);
  return std::nullopt;
}

/// A page reaches us as its own origin by pointing its own name at our address. It cannot do that with an
/// address, or with a name that has no dot, such as a container's.
bool Guard::is_our_host(std::string_view host) const {
  const std::optional<Reach> reach = reach_of(host);
  if (host.empty() || reach == Reach::loopback) return true;
  if (listener_ == Reach::beyond && (reach || host.find('.') == std::string_view::npos)) return true;
  return std::ranges::any_of(
      allowed_hosts_, [&](const std::string& allowed) { return same_words(split_host(allowed).host, host); });
}

}  // namespace penstock::server::http
