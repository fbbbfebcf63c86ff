// The result of a replay, for people and for programs. Both forms end with a line end.
#pragma once

#include <cstddef>
#include <string>

#include "replay/replay.hpp"

namespace penstock::replay {

constexpr std::size_t keys_in_a_report = 10;

std::string text_report(const Result& result);
std::string json_report(const Result& result);

}  // namespace penstock::replay
