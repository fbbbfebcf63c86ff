penstock_tests(store
  SOURCES cluster_test.cpp overload_test.cpp
    differential_test.cpp memory_store_test.cpp model.cpp redis_store_test.cpp rig.cpp scenarios_test.cpp slots_test.cpp
  LINK penstock_engine)
