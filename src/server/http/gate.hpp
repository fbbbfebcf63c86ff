// Forward-auth: the attributes of the request that a proxy asks about.
#pragma once

#include <optional>
#include <penstock/attributes.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "rules/rulebook.hpp"
#include "server/http/problem.hpp"
#include "server/http/request.hpp"

namespace penstock::server::http {

/// One for each thread: it reuses its memory.
class GateReader {
 public:
  /// `suffix` is the target's path after the policy's name, where Envoy puts the original path.
  std::optional<Problem> read(const rules::Gate& gate, const Request& request, std::string_view suffix,
                              const std::string& peer_address);
  /// Its text views this, the rules or the request, until the next call.
  [[nodiscard]] const std::vector<Attribute>& attributes() const { return attributes_; }
  /// After read. A condition on what the proxy did not send would silently never hold.
  [[nodiscard]] std::optional<Problem> unsent_part(const rules::Policy& policy) const;

 private:
  std::optional<Problem> read_ip(const rules::Gate& gate, const Request& request);
  std::optional<Problem> read_request_line(const Request& request, std::string_view suffix);

  std::vector<Attribute> attributes_;
  std::string forwarded_for_;
  std::string ip_;
  std::optional<std::string> network_;
  std::string method_;
  std::string path_;
  std::string host_;
};

}  // namespace penstock::server::http
