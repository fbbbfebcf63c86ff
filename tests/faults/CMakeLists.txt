penstock_tests(faults
  SOURCES access_test.cpp cluster_test.cpp every_rule.cpp load.cpp sentinel_test.cpp standalone_test.cpp
  LINK penstock::penstock ${CMAKE_DL_LIBS})
string(COMPARE NOTEQUAL "${PENSTOCK_SANITIZE}" "" sanitized)
target_compile_definitions(faults_tests PRIVATE PENSTOCK_SANITIZED=${sanitized})
