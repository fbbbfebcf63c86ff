#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

namespace penstock {

/// One fact about a request: `{"user", "alice"}` or `{"tokens", 512}`. A number equals its decimal text.
/// It views the strings it is given, which must outlive it.
class Attribute {
 public:
  Attribute(std::string_view name, std::string_view value) : name_(name), text_(value) {}

  template <std::integral Number>
  Attribute(std::string_view name, Number value) : name_(name) {
    const char* end = std::to_chars(digits_.data(), digits_.data() + digits_.size(), value).ptr;
    digit_count_ = static_cast<std::uint8_t>(end - digits_.data());
  }

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::string_view value() const {
    return digit_count_ == 0 ? text_ : std::string_view{digits_.data(), digit_count_};
  }

 private:
  std::string_view name_;
  std::string_view text_;
  std::array<char, 20> digits_{};
  std::uint8_t digit_count_ = 0;
};

/// A view of a request's attributes, for passing as an argument. penstock keeps none of it after the call.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> list) : items_(list.begin(), list.size()) {}
  Attributes(const std::vector<Attribute>& items) : items_(items) {}
  Attributes(std::span<const Attribute> items) : items_(items) {}

  [[nodiscard]] auto begin() const { return items_.begin(); }
  [[nodiscard]] auto end() const { return items_.end(); }
  [[nodiscard]] std::size_t size() const { return items_.size(); }

 private:
  std::span<const Attribute> items_;
};

}  // namespace penstock
