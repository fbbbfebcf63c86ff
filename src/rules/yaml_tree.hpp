// A YAML document as a tree that knows its lines. yaml-cpp's own tree accepts repeated keys and ignores
// merge keys, either of which would silently change a limit.
#pragma once

#include <cstdint>
#include <memory>
#include <penstock/errors.hpp>
#include <string>
#include <vector>

namespace penstock::rules::yaml {

class Fault : public Error {
 public:
  Fault(int at_line, const std::string& cause) : Error(cause), line(at_line) {}
  int line;
};

struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };
  struct Field {
    std::string key;
    int line = 0;
    std::shared_ptr<const Node> value;
  };

  Kind kind = Kind::null;
  int line = 1;
  std::string text{};
  bool plain = false;  ///< A scalar without quotes.
  std::vector<std::shared_ptr<const Node>> items{};
  std::vector<Field> fields{};
};

/// Throws Fault.
std::shared_ptr<const Node> parse(std::string text);

}  // namespace penstock::rules::yaml
