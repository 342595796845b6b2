add_subdirectory(dataplane)
add_subdirectory(protocol)
add_subdirectory(services)
