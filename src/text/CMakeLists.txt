penstock_layer(text SOURCES percent.cpp quote.cpp PUBLIC absl::strings fmt::fmt)
