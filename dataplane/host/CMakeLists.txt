add_library(farside_host STATIC
  agent_socket.cpp board.cpp bootstrap.cpp channel.cpp gathered.cpp placement.cpp rendezvous.cpp
  spawn.cpp)
target_link_libraries(farside_host PUBLIC farside_base)
target_compile_definitions(farside_host PRIVATE FARSIDE_LIB_TO_BIN="${FARSIDE_LIB_TO_BIN}")
