#include "server/envoy/messages.hpp"

#include <penstock/errors.hpp>

namespace penstock::server::envoy {

Descriptor& Request::add_descriptor() {
  if (descriptors.size() == max_descriptors) throw RequestError("a request has at most 256 descriptors");
  return descriptors.emplace_back(Descriptor{.first_entry = entries.size()});
}

void Request::add_entry(std::string_view key, std::string_view value) {
  if (++descriptors.back().entry_count > max_entries)
    throw RequestError("a descriptor has at most 64 entries");
  entries.emplace_back(key, value);
}

std::size_t Request::text_bytes() const {
  std::size_t bytes = domain.size();
  for (const Attribute& entry : entries) bytes += entry.name().size() + entry.value().size();
  return bytes;
}

void SavedRequest::assign(const Request& request) {
  request_ = request;
  text_.clear();
  // With room for all of the text, the views into it stay valid.
  text_.reserve(request.text_bytes());
  const auto copy = [this](std::string_view part) {
    const std::size_t start = text_.size();
    return std::string_view{text_.append(part)}.substr(start);
  };
  request_.domain = copy(request.domain);
  for (Attribute& entry : request_.entries) entry = {copy(entry.name()), copy(entry.value())};
}

void SavedRequest::shrink() {
  constexpr std::size_t kept_bytes = 512;
  constexpr std::size_t kept_items = 16;
  if (text_.capacity() <= kept_bytes && request_.entries.size() + request_.descriptors.size() <= kept_items)
    return;
  request_ = {};
  std::string{}.swap(text_);
}

}  // namespace penstock::server::envoy
