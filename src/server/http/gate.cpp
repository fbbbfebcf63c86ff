#include "server/http/gate.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/attribute_reader.hpp"
#include "text/forwarded.hpp"
#include "text/host.hpp"
#include "text/quote.hpp"

namespace penstock::server::http {
namespace {

/// Of two values we might count one and the service behind the proxy use the other, so neither is taken.
std::optional<Problem> read_single(const Request& request, std::string_view name, std::string_view& value) {
  int count = 0;
  request.for_each_value(name, [&](std::string_view found) {
    value = found;
    ++count;
  });
  if (count > 1) return bad(fmt::format("the header {} is repeated", quote(name)));
  return std::nullopt;
}

}  // namespace

std::optional<Problem> GateReader::read(const rules::Gate& gate, const Request& request,
                                        std::string_view suffix, const std::string& peer_address) {
  attributes_.clear();
  if (!gate.trusted_proxies.matches(peer_address)) {
    return Problem{Status::forbidden,
                   fmt::format("{} is not among the rules' gate: trusted_proxies", peer_address)};
  }
  if (auto problem = read_ip(gate, request)) return problem;
  if (auto problem = read_request_line(request, suffix)) return problem;
  for (const rules::HeaderAttribute& attribute : gate.attributes) {
    std::string_view value;
    if (auto problem = read_single(request, attribute.header, value)) return problem;
    if (!value.empty()) {
      attributes_.emplace_back(attribute.name, value);
    } else if (attribute.fallback) {
      attributes_.emplace_back(attribute.name, *attribute.fallback);
    }
  }
  return std::nullopt;
}

/// Each proxy adds, on the right, the address that called it. So the first from the right that is not one of
/// our proxies is the client's, and anything before that is the client's own writing.
std::optional<Problem> GateReader::read_ip(const rules::Gate& gate, const Request& request) {
  forwarded_for_.clear();
  request.for_each_value("X-Forwarded-For",
                         [&](std::string_view value) { forwarded_for_.append(",") += value; });
  if (forwarded_for_.empty()) return std::nullopt;
  for (std::string_view hops = forwarded_for_; !hops.empty(); hops = hops.substr(0, hops.rfind(','))) {
    std::optional<std::string> address = canonical_address(client_address(hops));
    if (!address)
      return bad("X-Forwarded-For has something other than an IP address where the client's belongs");
    ip_ = std::move(*address);
    if (!gate.trusted_proxies.matches(ip_)) break;
  }
  attributes_.emplace_back("ip", ip_);
  network_ = ipv6_network(ip_, gate.ipv6_prefix);
  if (network_) attributes_.emplace_back(engine::ip_network_attribute, *network_);
  return std::nullopt;
}

std::optional<Problem> GateReader::read_request_line(const Request& request, std::string_view suffix) {
  std::string_view method;
  std::string_view target;
  std::string_view host;
  if (auto problem = read_single(request, "X-Forwarded-Uri", target)) return problem;
  if (suffix.empty()) {
    if (auto problem = read_single(request, "X-Forwarded-Method", method)) return problem;
    if (auto problem = read_single(request, "X-Forwarded-Host", host)) return problem;
  } else {
    if (!target.empty())
      return bad("the path is given twice: after the policy's name, and in X-Forwarded-Uri");
    if (auto problem = read_single(request, "Host", host)) return problem;
    method = request.method_name;
    target = suffix;
  }

  if (has_disputed_segment(target))
    return bad("the path has a dot or empty segment that servers read in different ways");
  if (!method.empty()) {
    absl::AsciiStrToUpper(&method_.assign(method));
    attributes_.emplace_back("method", method_);
  }
  if (!target.empty()) attributes_.emplace_back("path", normalised_path(target, path_));
  if (!host.empty()) {
    if (host.ends_with(':')) host.remove_suffix(1);
    absl::AsciiStrToLower(&host_.assign(split_host(host).host));
    if (host_.ends_with('.')) host_.pop_back();
    attributes_.emplace_back("host", host_);
  }
  return std::nullopt;
}

std::optional<Problem> GateReader::unsent_part(const rules::Policy& policy) const {
  for (const rules::Limit* limit : policy.limits) {
    if (limit->rule.shadow) continue;
    for (const std::string_view name : limit->tested) {
      const bool from_proxy = name == "ip" || name == "method" || name == "path" || name == "host";
      if (!from_proxy || std::ranges::count(attributes_, name, &Attribute::name) > 0) continue;
      return bad(fmt::format("limit {} depends on {}, and the proxy sent no X-Forwarded header for it",
                             quote(limit->name.text), quote(name)));
    }
  }
  return std::nullopt;
}

}  // namespace penstock::server::http
