// The messages of Envoy's rate limit service, whichever encoding carries them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <penstock/attributes.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::server::envoy {

constexpr std::size_t max_descriptors = 256;
constexpr std::size_t max_entries = 64;

struct Limit {
  std::uint32_t requests_per_unit = 0;
  std::uint32_t unit = 0;  ///< A position in rules::envoy::units, unless a client made it up.
  std::string name{};
};

struct Descriptor {
  std::size_t first_entry = 0;
  std::size_t entry_count = 0;
  std::optional<Limit> override_limit{};
  std::optional<std::uint64_t> hits_addend{};
  bool is_negative_hits = false;
};

/// Its text views what it was read from.
struct Request {
  void clear() {
    domain = {};
    hits_addend = 0;
    descriptors.clear();
    entries.clear();
  }

  /// These two throw RequestError at their bounds.
  Descriptor& add_descriptor();
  /// To the last descriptor.
  void add_entry(std::string_view key, std::string_view value);

  std::span<Attribute> entries_of(const Descriptor& descriptor) {
    return std::span{entries}.subspan(descriptor.first_entry, descriptor.entry_count);
  }

  /// Of the domain and the entries.
  [[nodiscard]] std::size_t text_bytes() const;

  std::string_view domain;
  std::uint32_t hits_addend = 0;
  std::vector<Descriptor> descriptors;
  std::vector<Attribute> entries;
};

/// A request with its own copy of the text. It views itself, so it is neither copied nor moved.
class SavedRequest {
 public:
  SavedRequest() = default;
  SavedRequest(const SavedRequest&) = delete;
  SavedRequest& operator=(const SavedRequest&) = delete;

  void assign(const Request& request);
  /// Frees the memory of a large one.
  void shrink();
  Request& request() { return request_; }

 private:
  std::string text_;
  Request request_;
};

struct DescriptorStatus {
  bool over_limit = false;
  std::optional<Limit> current_limit{};
  std::uint32_t limit_remaining = 0;
  /// Sent along with current_limit.
  std::chrono::seconds until_reset{0};
};

struct Response {
  bool over_limit = false;
  std::vector<DescriptorStatus> statuses;
};

}  // namespace penstock::server::envoy
