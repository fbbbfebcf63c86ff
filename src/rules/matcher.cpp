#include "rules/matcher.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <penstock/errors.hpp>

#include "rules/quantities.hpp"
#include "text/host.hpp"
#include "text/quote.hpp"

namespace penstock::rules {
namespace {

using Address = Matcher::Address;
using Range = std::pair<Address, Address>;

bool is_ipv6(std::string_view text) { return text.find(':') != std::string_view::npos; }

std::optional<Address> parse_address(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
  std::ranges::copy(text, terminated.begin());

  Address address{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  const int parsed = is_ipv6(text) ? ::inet_pton(AF_INET6, terminated.data(), address.data())
                                   : ::inet_pton(AF_INET, terminated.data(), &address[12]);
  return parsed == 1 ? std::optional{address} : std::nullopt;
}

/// `10.0.0/8` is a mistyped range. `1.2/3` and `/v1/orders` are just text.
bool meant_as_range(std::string_view address) {
  if (address.find_first_not_of("0123456789.") == std::string_view::npos) {
    return std::ranges::count(address, '.') >= 2;
  }
  return address.find_first_not_of("0123456789abcdefABCDEF:.") == std::string_view::npos &&
         std::ranges::count(address, ':') >= 2;
}

/// A lone address is a range of one, so that every spelling of it matches.
std::optional<Range> parse_range(std::string_view pattern) {
  const std::size_t slash = pattern.find('/');
  const std::string_view text = pattern.substr(0, slash);
  const std::optional<Address> address = parse_address(text);
  if (slash == std::string_view::npos)
    return address ? std::optional{Range{*address, *address}} : std::nullopt;
  if (!meant_as_range(text) || pattern.find_first_of("/*?", slash + 1) != std::string_view::npos) {
    return std::nullopt;
  }

  const std::int64_t width = is_ipv6(text) ? 128 : 32;
  const std::optional<std::int64_t> prefix = parse_cost(pattern.substr(slash + 1));
  if (!address || !prefix || *prefix > width) {
    throw Error(fmt::format("{} is not an address range; write one such as 10.0.0.0/8", quote(pattern)));
  }
  Range range{*address, *address};
  for (std::int64_t bit = 128 - width + *prefix; bit < 128; ++bit) {
    const auto mask = static_cast<std::uint8_t>(0x80U >> (bit % 8));
    range.first[bit / 8] &= static_cast<std::uint8_t>(~mask);
    range.second[bit / 8] |= mask;
  }
  return range;
}

/// Patterns in a syntax that we do not have would match nothing, and so switch the limit off unnoticed.
void reject_other_syntax(std::string_view pattern) {
  if (pattern.starts_with('!') || pattern.starts_with('^')) {
    throw Error(fmt::format(
        "{} would match only itself; conditions have no negation or regular expressions, only * and ?",
        quote(pattern)));
  }
  const std::size_t dash = pattern.find('-');
  if (dash != std::string_view::npos && parse_address(pattern.substr(0, dash))) {
    throw Error(fmt::format("{} is not an address range; write one such as 10.0.0.0/8", quote(pattern)));
  }
}

/// `*` is any run of bytes and `?` any one. Only the latest `*` is ever retried, so nothing is exponential.
bool glob_matches(std::string_view glob, std::string_view text) {
  std::size_t in_glob = 0;
  std::size_t in_text = 0;
  std::size_t after_star = 0;
  std::size_t star_end = 0;
  while (in_text < text.size()) {
    if (in_glob < glob.size() && glob[in_glob] == '*') {
      after_star = ++in_glob;
      star_end = in_text;
    } else if (in_glob < glob.size() && (glob[in_glob] == '?' || glob[in_glob] == text[in_text])) {
      ++in_glob;
      ++in_text;
    } else if (after_star > 0) {
      in_glob = after_star;
      in_text = ++star_end;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', in_glob) == std::string_view::npos;
}

}  // namespace

Matcher::Matcher(const Condition& condition) : attribute_(condition.attribute) {
  std::vector<Range> ranges;
  for (const std::string& pattern : condition.any_of) {
    reject_other_syntax(pattern);
    if (const std::optional<Range> range = parse_range(pattern)) {
      ranges.push_back(*range);
    } else if (pattern.find_first_of("*?") != std::string::npos) {
      globs_.push_back(pattern);
    } else {
      values_.insert(pattern);
    }
  }
  std::ranges::sort(ranges);
  for (const Range& range : ranges) {
    if (ranges_.empty() || ranges_.back().second < range.first) ranges_.push_back(range);
    ranges_.back().second = std::max(ranges_.back().second, range.second);
  }
}

bool Matcher::matches(std::string_view value) const {
  return values_.contains(absl::string_view{value.data(), value.size()}) || in_ranges(value) ||
         std::ranges::any_of(globs_, [&](const std::string& glob) { return glob_matches(glob, value); });
}

bool Matcher::in_ranges(std::string_view value) const {
  if (ranges_.empty()) return false;
  // An operator names an IPv6 client by its network, which matches as its first address does.
  if (const std::size_t slash = value.find('/');
      slash != std::string_view::npos && is_ipv6(value) && parse_cost(value.substr(slash + 1))) {
    value = value.substr(0, slash);
  }
  const std::optional<Address> address = parse_address(split_host(value).host);
  if (!address) return false;
  const auto range = std::ranges::lower_bound(ranges_, *address, {}, &Range::second);
  return range != ranges_.end() && range->first <= *address;
}

}  // namespace penstock::rules
