# The script is compiled in, so that it always matches the code that reads its replies.
# Redis has no modules, so each require('NAME') becomes that file's text.
set(step_script "require('step')")
foreach(module step bucket window storage)
  file(READ redis/script/${module}.lua text)
  string(REPLACE "require('${module}')" "(function()\n${text}end)()" step_script "${step_script}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS redis/script/${module}.lua)
endforeach()
file(CONFIGURE OUTPUT step.lua.inc CONTENT [[R"lua(return @step_script@)lua"]] @ONLY)

penstock_layer(store
  SOURCES
    plan.cpp step.cpp
    memory/memory_store.cpp
    redis/batch.cpp redis/batcher.cpp redis/format.cpp redis/program.cpp redis/redis_store.cpp
    redis/spent_keys.cpp
  PUBLIC penstock_rules penstock_redis
  PRIVATE OpenSSL::Crypto PkgConfig::xxhash)
target_include_directories(penstock_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
