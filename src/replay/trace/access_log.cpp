#include "replay/trace/access_log.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "replay/trace/column_names.hpp"
#include "replay/trace/http_fields.hpp"
#include "text/forwarded.hpp"
#include "text/scan.hpp"

namespace penstock::replay {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

enum class Dialect : std::uint8_t { common, envoy };
enum class Column : std::uint8_t { ip, user, method, path, status, bytes, latency, none };
constexpr std::array<std::string_view, 7> column_names{"ip",     "user",  "method",    "path",
                                                       "status", "bytes", "latency_ms"};

/// `client user [time] "request" status rest`. Envoy's lines begin at the time.
struct Parts {
  std::string_view client;
  std::string_view user;
  std::string_view time;
  std::string_view request;
  std::string_view status;
  std::string_view rest;
};

/// Takes `host ident user [`. A user's name may hold spaces.
bool take_client(std::string_view& line, Parts& parts) {
  parts.client = take_until(line, ' ');
  const std::string_view ident = take_until(line, ' ');
  const std::size_t bracket = line.find(" [");
  if (bracket == nowhere) return false;
  parts.user = line.substr(0, bracket);
  line.remove_prefix(bracket + 2);
  if (ident == "-" || parts.user.find(' ') == nowhere) return true;
  // Apache's vhost_combined has the site's name first. Any other prefix would pass for the client.
  parts.client = ident;
  return skip(parts.user, "- ");
}

std::size_t closing_quote(std::string_view text) {
  for (std::size_t quote = text.find('"'); quote != nowhere; quote = text.find('"', quote + 1)) {
    std::size_t backslashes = 0;
    while (backslashes < quote && text[quote - backslashes - 1] == '\\') ++backslashes;
    // Envoy and old servers do not escape, so a quote that no space follows is part of the request.
    if (backslashes % 2 == 0 && text.substr(quote).starts_with("\" ")) return quote;
  }
  return nowhere;
}

Problem split(std::string_view line, Dialect dialect, Parts& parts) {
  if (!(dialect == Dialect::common ? take_client(line, parts) : skip(line, '['))) {
    return "it does not begin as the log's other lines do";
  }
  parts.time = take_until(line, ']');
  const std::size_t quote = skip(line, " \"") ? closing_quote(line) : nowhere;
  if (quote == nowhere) return "no quoted request follows the time";
  parts.request = line.substr(0, quote);
  line.remove_prefix(quote + 2);
  parts.status = take_digits(line);
  if ((parts.status.size() != 3 && parts.status != "0") || !(line.empty() || skip(line, ' '))) {
    return "no status follows the request";
  }
  parts.rest = line;
  return std::nullopt;
}

/// Envoy's `bytes_in bytes_out duration upstream_time "x-forwarded-for" ...`, from what follows the status.
std::string_view envoy_counts_onwards(std::string_view rest) {
  take_until(rest, ' ');
  // After the flags, Istio's default has details that end with a quoted field.
  if (!rest.empty() && !is_digit(rest.front())) {
    take_until(rest, '"');
    take_until(rest, '"');
  }
  return trimmed(rest);
}

std::string_view envoy_duration(std::string_view rest) {
  rest = envoy_counts_onwards(rest);
  take_until(rest, ' ');
  take_until(rest, ' ');
  return take_digits(rest);
}

std::string_view envoy_client(std::string_view rest) {
  rest = envoy_counts_onwards(rest);
  take_until(rest, '"');
  return client_address(take_until(rest, '"'));
}

class AccessLog final : public Format {
 public:
  explicit AccessLog(Dialect dialect) : dialect_(dialect) {}

  bool select(std::string_view column) override {
    const auto found =
        static_cast<Column>(std::ranges::find(column_names, folded(column), folded) - column_names.begin());
    selected_.push_back({has(found) ? found : Column::none});
    return has(found);
  }

  Problem read(std::string_view line, Row& row) override {
    Parts parts;
    if (const Problem problem = split(trimmed(line), dialect_, parts)) return problem;
    row.time = parts.time;
    for (std::size_t i = 0; i < selected_.size(); ++i) {
      const std::string_view value = extract(parts, selected_[i]);
      row.values[i] = value == "-" ? std::string_view{} : value;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string name() const override {
    return dialect_ == Dialect::common ? "access log" : "Envoy access log";
  }

  [[nodiscard]] std::vector<std::string> columns() const override {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < column_names.size(); ++i) {
      if (has(static_cast<Column>(i))) names.emplace_back(column_names[i]);
    }
    return names;
  }

 private:
  struct Selected {
    Column column;
    std::string unescaped{};
    std::string normalised{};
  };

  [[nodiscard]] bool has(Column column) const {
    return column != Column::none && column != (dialect_ == Dialect::common ? Column::latency : Column::user);
  }

  [[nodiscard]] std::string_view bytes_sent(std::string_view rest) const {
    if (dialect_ == Dialect::envoy) {
      rest = envoy_counts_onwards(rest);
      take_until(rest, ' ');
    }
    return rest.starts_with('-') ? "0" : take_digits(rest);
  }

  std::string_view extract(const Parts& parts, Selected& selected) const {
    switch (selected.column) {
      case Column::ip:
        return dialect_ == Dialect::common ? parts.client : envoy_client(parts.rest);
      case Column::user:
        // Apache writes an empty name as two quotes.
        return parts.user == R"("")" ? std::string_view{} : unescaped(parts.user, selected.unescaped);
      case Column::method:
        return split_request_line(parts.request).method;
      case Column::path:
        return normalised_path(unescaped(split_request_line(parts.request).target, selected.unescaped),
                               selected.normalised);
      case Column::status:
        return parts.status;
      case Column::bytes:
        return bytes_sent(parts.rest);
      case Column::latency:
        return envoy_duration(parts.rest);
      case Column::none:
        break;
    }
    return {};
  }

  Dialect dialect_;
  std::vector<Selected> selected_;
};

}  // namespace

std::unique_ptr<Format> recognise_access_log(std::string_view line) {
  for (const Dialect dialect : {Dialect::common, Dialect::envoy}) {
    Parts parts;
    if (!split(trimmed(line), dialect, parts)) return std::make_unique<AccessLog>(dialect);
  }
  return nullptr;
}

}  // namespace penstock::replay
