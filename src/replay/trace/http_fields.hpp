// What a log says of an HTTP request, turned into the attributes that a limit would have seen.
#pragma once

#include <string>
#include <string_view>

namespace penstock::replay {

struct RequestLine {
  std::string_view method;
  std::string_view target;
};

/// Splits `GET /p?q HTTP/1.1`. The protocol may be missing and the target may hold spaces. Both parts are
/// empty for what is no request, such as the TLS handshake that a server logs on its plain port.
RequestLine split_request_line(std::string_view line);

/// Undoes the `\"`, `\\` and `\xhh` of Apache and nginx. The result views `text` or `storage`.
std::string_view unescaped(std::string_view text, std::string& storage);

}  // namespace penstock::replay
