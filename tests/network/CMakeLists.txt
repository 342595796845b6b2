foreach(name capture chaos outages strangers)
  farside_add_python_test(network ${name} ${PROJECT_SOURCE_DIR}/tests/support/with-own-network.sh)
endforeach()
