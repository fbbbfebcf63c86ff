#include <cstdint>
#include <cstdlib>
#include <string>

#include "rules/describe.hpp"
#include "rules/load.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const auto book = penstock::rules::parse({.text = std::string(data, data + size)});
    if (describe(*book).empty()) std::abort();
  } catch (const penstock::RulesError& error) {
    if (!std::string_view{error.what()}.starts_with("rules:")) std::abort();
  }
  return 0;
}
