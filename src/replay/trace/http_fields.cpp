#include "replay/trace/http_fields.hpp"

#include <algorithm>
#include <optional>

#include "replay/trace/scan.hpp"
#include "text/host.hpp"
#include "text/percent.hpp"

namespace penstock::replay {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

char take_letter(std::string_view& text) {
  const char letter = text.front();
  text.remove_prefix(1);
  return letter;
}

std::string_view without_host(std::string_view target) {
  if (!skip(target, "http://") && !skip(target, "https://")) return target;
  const std::size_t slash = target.find('/');
  return slash == nowhere ? "/" : target.substr(slash);
}

bool is_normal(std::string_view path) {
  char previous = '\0';
  for (const char letter : path) {
    if (letter == '%' || (previous == '/' && (letter == '/' || letter == '.'))) return false;
    previous = letter;
  }
  return true;
}

/// Removes a last segment that is `.`, or `..` with the one before it. `path` begins with a slash.
void resolve_last_segment(std::string& path) {
  if (path.ends_with("/.")) {
    path.pop_back();
  } else if (path.ends_with("/..")) {
    const std::size_t slash = path.size() - 3;
    path.resize(slash == 0 ? 1 : path.rfind('/', slash - 1) + 1);
  }
}

}  // namespace

RequestLine split_request_line(std::string_view line) {
  const std::string_view method = take_until(line, ' ');
  const auto in_method = [](char letter) { return (letter >= 'A' && letter <= 'Z') || letter == '-'; };
  if (line.empty() || !std::ranges::all_of(method, in_method)) return {};
  const std::size_t space = line.rfind(' ');
  if (space != nowhere && line.substr(space).starts_with(" HTTP/")) line = line.substr(0, space);
  return {method, trimmed(line)};
}

std::string_view normalised_path(std::string_view target, std::string& storage) {
  target = target.substr(0, target.find('?'));
  std::string_view path = without_host(target.substr(0, target.find('#')));
  if (!path.starts_with('/') || is_normal(path)) return path;

  storage.clear();
  while (!path.empty()) {
    const std::optional<char> decoded = take_encoded_byte(path, "%");
    const char letter = decoded ? *decoded : take_letter(path);
    if (letter == '/') resolve_last_segment(storage);
    if (letter != '/' || !storage.ends_with('/')) storage += letter;
  }
  resolve_last_segment(storage);
  return storage;
}

std::string_view client_address(std::string_view text) {
  if (text.find(',') != nowhere) text = trimmed(text.substr(text.rfind(',') + 1));
  return split_host(text).host;
}

std::string_view unescaped(std::string_view text, std::string& storage) {
  if (text.find('\\') == nowhere) return text;
  storage.clear();
  while (!text.empty()) {
    if (text.starts_with(R"(\")") || text.starts_with(R"(\\)")) {
      text.remove_prefix(1);
    } else if (const std::optional<char> decoded = take_encoded_byte(text, R"(\x)")) {
      storage += *decoded;
      continue;
    }
    storage += take_letter(text);
  }
  return storage;
}

}  // namespace penstock::replay
