# penstock behind real proxies, and under real clients. These only drive other programs, which a sanitizer
# could not see into.
find_program(python python3 HINTS /usr/bin REQUIRED) # Debian's, which has Debian's modules.
find_library(faketime libfaketimeMT.so.1 PATH_SUFFIXES faketime REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
add_executable(grpc_client grpc_client.cpp)
target_link_libraries(grpc_client PRIVATE PkgConfig::grpc absl::strings)
target_compile_options(grpc_client PRIVATE -O0)

foreach(case
    docs.Blocks docs.Links envoy.Service envoy.PublishedLookups examples.Examples log.UnreadLog
    openapi.Description proxies.Nginx proxies.Caddy proxies.Traefik queues.Https redis_clients.RedisClients)
  add_test(NAME Stacks.${case} COMMAND ${python} -B -m unittest -v test_${case}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(Stacks.${case} PROPERTIES
    ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_REGULAR_EXPRESSION "OK \\(skipped" TIMEOUT 300)
endforeach()
set_property(TEST Stacks.docs.Blocks APPEND PROPERTY ENVIRONMENT CXX=${CMAKE_CXX_COMPILER} LIBFAKETIME=${faketime})
