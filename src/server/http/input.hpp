// What a request asks for, from its query and its JSON body.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <penstock/attributes.hpp>
#include <string>
#include <string_view>
#include <vector>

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
};

/// One for each thread: it reuses its memory.
class InputReader {
 public:
  using Use = std::function<std::optional<Problem>(const Input&)>;

  InputReader();
  ~InputReader();

  /// `name` and `query` are as they stand in the target. Fills input().
  std::optional<Problem> read_one(std::string_view name, std::string_view query, const std::string& body);
  [[nodiscard]] const Input& input() const { return input_; }

  /// Passes each check of a batch to `use`, and stops at the first problem of either.
  std::optional<Problem> read_batch(const std::string& body, const Use& use);

 private:
  std::optional<std::string_view> decode(std::string_view text);
  std::optional<Problem> read_query(std::string_view query);

  Input input_;
  std::string decoded_;
  std::unique_ptr<simdjson::dom::parser> json_;
};

}  // namespace penstock::server::http
