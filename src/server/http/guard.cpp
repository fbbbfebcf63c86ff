#include "server/http/guard.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>

#include <algorithm>

#include "text/ascii.hpp"
#include "text/host.hpp"
#include "text/quote.hpp"

namespace penstock::server::http {

Guard::Guard(const Settings& settings, Reach listener)
    : token_(settings.token), allowed_hosts_(settings.allowed_hosts), listener_(listener) {}

std::optional<Problem> Guard::refusal(const Request& request) const {
  if (!token_.empty()) {
    if (has_token(request.authorization)) return std::nullopt;
    return Problem{Status::unauthorized,
                   request.authorization.empty() ? "send the token as Authorization: Bearer TOKEN"
                                                 : "the token is wrong",
                   "WWW-Authenticate: Bearer\r\n"};
  }
  if (!is_our_host(split_host(request.host).host)) {
    return Problem{
        Status::forbidden,
        fmt::format("the Host {} is foreign; give the server --allow-host or a token", quote(request.host))};
  }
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

bool Guard::has_token(std::string_view authorization) const {
  constexpr std::string_view scheme = "Bearer ";
  return authorization.size() == scheme.size() + token_.size() &&
         same_words(authorization.substr(0, scheme.size()), scheme) &&
         CRYPTO_memcmp(&authorization[scheme.size()], token_.data(), token_.size()) == 0;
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
