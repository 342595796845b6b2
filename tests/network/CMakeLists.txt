foreach(name capture chaos outages strangers)
  farside_add_python_test(network ${name} ${CMAKE_CURRENT_SOURCE_DIR}/with-own-network.sh)
endforeach()
