find_package(GTest REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

foreach(folder support unit launch conformance failure gateway examples project compat network stress survival
               models fuzz clusters bench c python site)
  add_subdirectory(${folder})
endforeach()
