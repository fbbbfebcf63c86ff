penstock_tests(api
  SOURCES call_test.cpp library_test.cpp redis_faults_test.cpp reload_test.cpp
  LINK penstock::penstock penstock_engine)
