farside_add_service_test(failure_test
  access.cpp admin.cpp deaths.cpp exhaustion.cpp history.cpp logging.cpp networks.cpp
  outages.cpp records.cpp slips.cpp why.cpp)
target_link_libraries(failure_test PRIVATE farside_rpc)

# Programs of the system load these too, so they are built without sanitizers.
add_library(fake_disk MODULE fake_disk.cpp)
add_library(nss_fake MODULE fake_nss.cpp)
set_target_properties(nss_fake PROPERTIES SUFFIX .so.2)
set_target_properties(fake_disk nss_fake PROPERTIES
  COMPILE_OPTIONS "" LINK_OPTIONS "" CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(failure_test PRIVATE
  FAKE_DISK_LIBRARY="$<TARGET_FILE:fake_disk>" FAKE_NSS_FOLDER="$<TARGET_FILE_DIR:nss_fake>")
add_dependencies(failure_test fake_disk nss_fake)
