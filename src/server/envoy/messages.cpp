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

}  // namespace penstock::server::envoy
