penstock_layer(text SOURCES forwarded.cpp percent.cpp quote.cpp PUBLIC absl::strings fmt::fmt)
