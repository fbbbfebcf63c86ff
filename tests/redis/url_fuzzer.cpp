#include <cstdint>
#include <cstdlib>
#include <penstock/errors.hpp>
#include <string>

#include "redis/url.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    if (penstock::redis::Url::parse(std::string(data, data + size)).place().empty()) std::abort();
  } catch (const penstock::Error& error) {
    if (!std::string_view{error.what()}.starts_with("bad Redis URL")) std::abort();
  }
  return 0;
}
