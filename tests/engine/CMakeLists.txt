penstock_tests(engine
  SOURCES breakers_test.cpp fleet.cpp outage_test.cpp simulation_test.cpp tickets_test.cpp
  LINK penstock_engine)
penstock_fuzzer(fields SOURCES fields_fuzzer.cpp LINK penstock_engine SEEDS seeds)
