add_library(farside_host STATIC board.cpp channel.cpp gathered.cpp)
target_link_libraries(farside_host PUBLIC farside_base)
