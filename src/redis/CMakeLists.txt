penstock_layer(redis
  SOURCES
    access.cpp address.cpp client.cpp connection.cpp greeting.cpp io.cpp protocol.cpp script.cpp
    seed_topology.cpp sentinel_topology.cpp servers.cpp slots.cpp tls.cpp url.cpp
  PUBLIC Boost::headers Threads::Threads
  PRIVATE penstock_text OpenSSL::SSL PkgConfig::hiredis)
