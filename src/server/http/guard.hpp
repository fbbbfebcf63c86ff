#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/address.hpp"
#include "server/http/problem.hpp"
#include "server/http/request.hpp"
#include "server/settings.hpp"

namespace penstock::server::http {

/// Who may use a listener: whoever has the token or, without one, anyone but a web page.
class Guard {
 public:
  Guard(const Settings& settings, Reach listener);

  [[nodiscard]] std::optional<Problem> refusal(const Request& request) const;
  /// A proxy passes on its clients' Authorization, Origin and Host, so those cannot be judged as elsewhere.
  [[nodiscard]] std::optional<Problem> refusal_at_gate(const Request& request, std::uint16_t our_port) const;

 private:
  [[nodiscard]] bool is_our_host(std::string_view host) const;

  std::string token_;
  std::vector<std::string> allowed_hosts_;
  Reach listener_;
};

}  // namespace penstock::server::http
