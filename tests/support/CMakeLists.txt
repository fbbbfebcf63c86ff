add_library(penstock_support STATIC penstock_server.cpp process.cpp redis_server.cpp scratch.cpp)
target_include_directories(penstock_support PUBLIC ..)
target_compile_definitions(penstock_support PUBLIC
  PENSTOCK_BINARY="${PROJECT_BINARY_DIR}/penstock"
  PENSTOCK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(penstock_support PUBLIC PkgConfig::hiredis fmt::fmt)
