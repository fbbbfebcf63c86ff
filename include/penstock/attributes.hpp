#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace penstock {

/// One fact about a request: `{"user", "alice"}` or `{"tokens", 512}`. A number or a bool equals its text.
/// It views the strings it is given, which must outlive it.
class Attribute {
 public:
  Attribute(std::string_view name, std::string_view value) : name_(name), text_(value) {}

  template <std::integral Number>
  Attribute(std::string_view name, Number value) : name_(name) {
    if constexpr (std::same_as<Number, bool>) {
      text_ = value ? "true" : "false";
    } else {
      const char* end = std::to_chars(digits_.data(), digits_.data() + digits_.size(), value).ptr;
      digit_count_ = static_cast<std::uint8_t>(end - digits_.data());
    }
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

/// Attributes with their own copy of the text, for keeping or for building up one by one.
class AttributeList {
 public:
  AttributeList() = default;
  AttributeList(std::initializer_list<Attribute> list) {
    for (const Attribute& attribute : list) add(attribute);
  }

  void add(const Attribute& attribute) {
    const auto text = std::make_shared<std::string>(attribute.name());
    const std::string_view both = text->append(attribute.value());
    texts_.push_back(text);
    items_.emplace_back(both.substr(0, attribute.name().size()), both.substr(attribute.name().size()));
  }

  operator Attributes() const { return items_; }

 private:
  /// Shared, so that the views stay valid in a copy.
  std::vector<std::shared_ptr<const std::string>> texts_;
  std::vector<Attribute> items_;
};

}  // namespace penstock
