// What a request asks for, from its query and its JSON body.
#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <memory>
#include <optional>
#include <penstock/attributes.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "server/envoy/messages.hpp"
#include "server/http/problem.hpp"

namespace simdjson::dom {
class parser;
}

namespace penstock::server::http {

constexpr std::size_t max_batch = 10'000;

/// Its text views the reader, or the request, until the reader's next call.
struct Input {
  std::string_view name;
  std::vector<Attribute> attributes;
  std::optional<std::int64_t> cost;
  std::optional<bool> hold;
  /// Set for fields that are not a check's: no name is reserved, and a number may have a fraction.
  bool plain = false;
  std::forward_list<std::string> fractions;
};

/// One for each thread: it reuses its memory.
class InputReader {
 public:
  using Use = std::function<std::optional<Problem>(const Input&)>;

  InputReader();
  ~InputReader();

  /// `name` and `query` are as they stand in the target. Fills input().
  std::optional<Problem> read_one(std::string_view name, std::string_view query, const std::string& body);
  /// Fills only its attributes, with every field.
  std::optional<Problem> read_fields(std::string_view query, const std::string& body);
  [[nodiscard]] const Input& input() const { return input_; }

  /// Passes each check of a batch to `use`, and stops at the first problem of either.
  std::optional<Problem> read_batch(const std::string& body, const Use& use);
  /// The body of a call to Envoy's rate limit service. Fills envoy_request().
  std::optional<Problem> read_envoy(const std::string& body);
  envoy::Request& envoy_request() { return envoy_request_; }

 private:
  std::optional<std::string_view> decode(std::string_view text);
  void begin(std::size_t encoded_bytes);
  std::optional<Problem> read_query_and_body(std::string_view query, const std::string& body);
  std::optional<Problem> read_query(std::string_view query);

  Input input_;
  envoy::Request envoy_request_;
  std::string decoded_;
  std::unique_ptr<simdjson::dom::parser> json_;
};

}  // namespace penstock::server::http
