add_library(farside_test_support STATIC jobs.cpp network.cpp process.cpp temp_folder.cpp)
target_include_directories(farside_test_support PUBLIC ..)
target_link_libraries(farside_test_support PUBLIC farside_host)
target_compile_definitions(farside_test_support PRIVATE
  FARSIDE_BINARY="$<TARGET_FILE:farside_cli>")
add_dependencies(farside_test_support farside_cli)
