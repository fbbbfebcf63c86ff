penstock_layer(algorithms
  SOURCES breaker.cpp bucket.cpp evidence.cpp retry.cpp slots.cpp tally.cpp window.cpp
  PUBLIC Boost::headers)
