add_executable(exhibit exhibit.cpp)
target_link_libraries(exhibit PRIVATE Farside::farside)

# Debian's packages are for its own interpreter, whatever comes first on the PATH.
set(FARSIDE_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with grpcio, protobuf and NumPy")

foreach(name access cli harm heat transfers)
  add_test(NAME gateway.${name} COMMAND ${FARSIDE_PYTHON} -B -m unittest -v test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(gateway.${name} PROPERTIES TIMEOUT 300
    ENVIRONMENT "BUILD_FOLDER=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()
