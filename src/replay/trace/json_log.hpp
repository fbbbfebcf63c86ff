#pragma once

#include <memory>
#include <string_view>

#include "replay/trace/format.hpp"

namespace penstock::replay {

/// The format with one JSON object on each line, if `line` begins one. Otherwise null. An empty
/// `time_column` stands for the usual names. Its lines must have LineReader's padding after them.
std::unique_ptr<Format> recognise_json_log(std::string_view line, std::string_view time_column);

}  // namespace penstock::replay
