penstock_layer(algorithms SOURCES bucket.cpp window.cpp PUBLIC Boost::headers)
