#pragma once

#include <memory>
#include <string_view>

#include "replay/trace/format.hpp"

namespace penstock::replay {

/// The common, combined or Envoy format, if `line` is in one of them. Otherwise null.
std::unique_ptr<Format> recognise_access_log(std::string_view line);

}  // namespace penstock::replay
