penstock_tests(server SOURCES api_test.cpp client.cpp fleet_test.cpp safety_test.cpp LINK penstock_server)
penstock_fuzzer(http SOURCES http_fuzzer.cpp LINK penstock_server SEEDS seeds)

find_library(faketime libfaketimeMT.so.1 PATH_SUFFIXES faketime REQUIRED)
target_compile_definitions(server_tests PRIVATE PENSTOCK_FAKETIME="${faketime}")
add_dependencies(server_tests penstock)
