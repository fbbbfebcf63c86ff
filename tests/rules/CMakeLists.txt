penstock_tests(rules SOURCES load_test.cpp values_test.cpp LINK penstock_rules)
penstock_fuzzer(rules SOURCES rules_fuzzer.cpp LINK penstock_rules SEEDS seeds)
