penstock_tests(redis SOURCES greeting_test.cpp slots_test.cpp tls_test.cpp url_test.cpp LINK penstock_redis)
penstock_fuzzer(url SOURCES url_fuzzer.cpp LINK penstock_redis SEEDS seeds)
penstock_fuzzer(reply SOURCES reply_fuzzer.cpp LINK penstock_redis SEEDS reply_seeds)
