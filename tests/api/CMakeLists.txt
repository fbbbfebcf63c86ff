penstock_tests(api SOURCES library_test.cpp redis_faults_test.cpp reload_test.cpp LINK penstock::penstock penstock_engine)
