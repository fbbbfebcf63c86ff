#include "server/admin/routes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "rules/quantities.hpp"
#include "server/admin/assets.hpp"
#include "server/admin/handlers.hpp"
#include "server/admin/office.hpp"
#include "text/forwarded.hpp"
#include "text/percent.hpp"
#include "text/quote.hpp"
#include "text/scan.hpp"

namespace penstock::server::admin {
namespace {

using http::Method;
using http::Problem;
using http::Status;

struct AdminRoute {
  std::string_view path;  ///< If it ends in a slash, a name follows.
  Method method;
  void (*handle)(const Call&);
  std::array<std::string_view, 5> options{};
};

constexpr AdminRoute admin_routes[] = {
    {"/metrics", Method::get, metrics},
    {"/v1/status", Method::get, status},
    {"/v1/traffic", Method::get, traffic},
    {"/v1/inspect/", Method::get, inspect},
    {"/v1/reset/", Method::post, reset, {"key"}},
    {"/v1/set/", Method::post, set, {"rate", "burst", "concurrency", "for"}},
    {"/v1/unset/", Method::post, unset, {"key"}},
    {"/v1/ban/", Method::post, ban, {"key", "for"}},
    {"/v1/unban/", Method::post, unban, {"key"}},
    {"/v1/trip/", Method::post, trip, {"key", "for"}},
    {"/v1/force-close/", Method::post, force_close, {"key", "for"}},
    {"/v1/auto/", Method::post, automate, {"key"}},
    {"/v1/dead/", Method::get, dead},
    {"/v1/redrive/", Method::post, redrive, {"job"}},
};

std::optional<Problem> wrong_method(Method wanted, Method given) {
  if (given == wanted || (wanted == Method::get && given == Method::head)) return std::nullopt;
  return wanted == Method::post ? http::only_post() : http::only("Allow: GET, HEAD\r\n", "GET");
}

/// Spells `ip=ADDRESS/BITS` as the gate's keys do, so that an operator can add `/64` to an address from a
/// log.
std::optional<std::string> network_in(const Attribute& attribute) {
  if (attribute.name() != "ip") return std::nullopt;
  std::string_view rest = attribute.value();
  const std::string_view address = take_until(rest, '/');
  const std::int64_t prefix = rules::parse_cost(rest).value_or(0);
  return prefix >= 1 && prefix <= ipv6_bits ? ipv6_network(address, static_cast<int>(prefix)) : std::nullopt;
}

std::optional<Problem> read_call(const AdminRoute& way, std::string_view name, std::string_view query,
                                 const std::string& body, Call& call) {
  if (!percent_decode(name, call.name)) return http::bad("the path has a broken % escape");
  http::InputReader& reader = call.office.context().reader;
  if (auto problem = reader.read_fields(query, {})) return problem;
  for (const Attribute& attribute : reader.input().attributes) {
    const std::optional<std::string> network = network_in(attribute);
    call.attributes.add(network ? Attribute{"ip", *network} : attribute);
  }

  if (auto problem = reader.read_fields({}, body)) return problem;
  const std::span options{way.options.begin(), std::ranges::find(way.options, "")};
  for (const Attribute& option : reader.input().attributes) {
    if (std::ranges::count(options, option.name()) == 0) {
      return http::bad(fmt::format("the body takes {}{}, not {}; a key's attributes go in the query",
                                   options.empty() ? "nothing" : "", fmt::join(options, ", "),
                                   quote(option.name())));
    }
    if (!call.options.emplace(option.name(), option.value()).second)
      return http::bad(fmt::format("{} is given twice", quote(option.name())));
  }
  return std::nullopt;
}

std::optional<Problem> dispatch(const http::Request& request, Call call) {
  std::string_view query = request.target;
  const std::string_view path = take_until(query, '?');
  // A browser cannot send a token for these.
  if (std::optional<Document> asset = asset_at(path)) {
    if (auto problem = wrong_method(Method::get, request.method)) return problem;
    call.respond(std::move(*asset));
    return std::nullopt;
  }
  if (auto refusal = call.office.guard().refusal(request)) return refusal;

  const AdminRoute* way = std::ranges::find_if(admin_routes, [&](const AdminRoute& one) {
    return one.path.ends_with('/') ? path.starts_with(one.path) : path == one.path;
  });
  if (way == std::end(admin_routes)) {
    return Problem{
        Status::not_found,
        fmt::format("the admin listener has no path {}; try /, /metrics or /v1/status", quote(path))};
  }
  if (auto problem = wrong_method(way->method, request.method)) return problem;
  if (auto problem = read_call(*way, path.substr(way->path.size()), query, request.body, call))
    return problem;
  try {
    way->handle(call);
  } catch (const UnknownName& error) {
    return Problem{Status::not_found, error.what()};
  } catch (const Error& error) {
    return http::bad(error.what());
  }
  return std::nullopt;
}

}  // namespace

void route(Office& office, const http::Request& request, const Peer& peer, const Respond& respond) {
  const Call call{office, office.engine().rules().shared_from_this(), peer.address, respond};
  if (std::optional<Problem> problem = dispatch(request, call)) respond(std::move(*problem));
}

}  // namespace penstock::server::admin
