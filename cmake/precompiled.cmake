# Sanitizer builds are not optimised, so most of their time would go on parsing the same headers. Other builds
# use no precompiled header, so a missing include still fails there.

# penstock_precompile(TARGET KIND HEADER...): the first target of a kind precompiles, and the rest reuse that.
function(penstock_precompile target kind)
  if(NOT PENSTOCK_SANITIZE)
    return()
  endif()
  get_property(first GLOBAL PROPERTY penstock_precompiled_${kind})
  if(first)
    target_precompile_headers(${target} REUSE_FROM ${first})
    return()
  endif()
  set_property(GLOBAL PROPERTY penstock_precompiled_${kind} ${target})
  target_precompile_headers(${target} PRIVATE ${ARGN}
    <algorithm> <atomic> <charconv> <chrono> <cmath> <deque> <filesystem> <functional> <list> <map> <memory>
    <mutex> <optional> <set> <span> <thread> <unordered_map> <variant>
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <boost/container/small_vector.hpp>
    <boost/container/static_vector.hpp> <fmt/format.h>)
endfunction()
