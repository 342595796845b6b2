foreach(name debugging operating)
  farside_add_python_test(site ${name} ${PROJECT_SOURCE_DIR}/tests/support/with-own-network.sh)
endforeach()
