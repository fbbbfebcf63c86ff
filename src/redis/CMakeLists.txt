penstock_layer(redis
  SOURCES connection.cpp protocol.cpp url.cpp
  PUBLIC Boost::headers Threads::Threads
  PRIVATE PkgConfig::hiredis absl::strings fmt::fmt)
