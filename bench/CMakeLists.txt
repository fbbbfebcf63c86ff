add_executable(penstock-bench
  closed_loop.cpp grpc_load.cpp http.cpp library.cpp listeners.cpp machine.cpp main.cpp meter.cpp replay.cpp
  report.cpp rows.cpp script.cpp tally.cpp tickets.cpp workload.cpp wrk.cpp)
target_compile_definitions(penstock-bench PRIVATE
  PENSTOCK_BUILD="${PROJECT_VERSION}, $<CONFIG>, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
target_link_libraries(penstock-bench PRIVATE
  penstock::penstock penstock_support CLI11::CLI11 PkgConfig::nghttp2 Threads::Threads)
