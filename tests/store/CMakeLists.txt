penstock_tests(store
  SOURCES differential_test.cpp memory_store_test.cpp model.cpp redis_store_test.cpp rig.cpp scenarios_test.cpp slots_test.cpp
  LINK penstock_engine)
