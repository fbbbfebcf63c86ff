penstock_layer(redis
  SOURCES connection.cpp protocol.cpp url.cpp
  PUBLIC Boost::headers Threads::Threads
  PRIVATE penstock_text PkgConfig::hiredis)
