penstock_tests(redis SOURCES url_test.cpp LINK penstock_redis)
penstock_fuzzer(url SOURCES url_fuzzer.cpp LINK penstock_redis SEEDS seeds)
