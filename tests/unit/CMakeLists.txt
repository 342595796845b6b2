add_subdirectory(dataplane)
add_subdirectory(services)
