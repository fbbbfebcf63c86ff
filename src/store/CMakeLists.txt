# The script is compiled in, so that it always matches the code that reads its replies.
file(READ redis/step.lua step_script)
file(CONFIGURE OUTPUT step.lua.inc CONTENT [[R"lua(@step_script@)lua"]] @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS redis/step.lua)

penstock_layer(store
  SOURCES
    plan.cpp step.cpp
    memory/memory_store.cpp
    redis/batch.cpp redis/batcher.cpp redis/format.cpp redis/program.cpp redis/redis_store.cpp
    redis/spent_keys.cpp
  PUBLIC penstock_rules penstock_redis
  PRIVATE OpenSSL::Crypto PkgConfig::xxhash)
target_include_directories(penstock_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
