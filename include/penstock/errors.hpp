#pragma once

#include <stdexcept>

namespace penstock {

/// The base of all that penstock throws. To a check, a refusal or a Redis outage is a Decision, not an
/// exception.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The rules are unreadable or invalid. For rules from a file, `what()` is `file:line: cause`.
class RulesError : public Error {
 public:
  using Error::Error;
};

/// The request is at fault, as when it lacks an attribute or names no policy. Nothing was charged.
class RequestError : public Error {
 public:
  using Error::Error;
};

}  // namespace penstock
