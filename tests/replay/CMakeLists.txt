penstock_tests(replay
  SOURCES
    breaker_trials_test.cpp command_test.cpp fields_test.cpp public_traces_test.cpp tally_test.cpp trace_test.cpp
  LINK penstock_replay nlohmann_json::nlohmann_json)
add_dependencies(replay_tests penstock)

penstock_fuzzer(trace SOURCES trace_fuzzer.cpp LINK penstock_replay SEEDS seeds)
