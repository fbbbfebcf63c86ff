penstock_sources(sources)
add_library(penstock_support STATIC ${sources})
target_include_directories(penstock_support PUBLIC ..)
target_compile_definitions(penstock_support PUBLIC
  PENSTOCK_BINARY="${PROJECT_BINARY_DIR}/penstock"
  PENSTOCK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Nothing here is timed, and optimising it doubles the time to build it.
target_compile_options(penstock_support PRIVATE -O0)
target_link_libraries(penstock_support PUBLIC PkgConfig::hiredis fmt::fmt PRIVATE Boost::headers Threads::Threads)
