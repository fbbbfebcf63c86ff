penstock_layer(engine
  SOURCES
    chance.cpp desk_checks.cpp desk_reports.cpp engine.cpp fleet_clock.cpp planner.cpp report_fields.cpp
    retries.cpp stub.cpp ticket.cpp upkeep.cpp watcher.cpp
    breakers/breakers.cpp breakers/change.cpp breakers/circuit.cpp breakers/format.cpp
  PUBLIC penstock_store)
