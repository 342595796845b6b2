cmake_minimum_required(VERSION 3.22)
project(Farside VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "One-sided communication over shared memory, TCP and RDMA")

include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL)
  include(CTest)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

option(FARSIDE_WERROR "Treat compiler warnings as errors" OFF)
option(FARSIDE_EXAMPLES "Build the example programs" ${PROJECT_IS_TOP_LEVEL})
option(FARSIDE_PYTHON_RANKS "Build the module with which Python programs are ranks" OFF)
# Debian's packages are for its own interpreter, whatever comes first on the PATH.
set(FARSIDE_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python for that module, and for the tests")
set(FARSIDE_SANITIZE "" CACHE STRING "With clang: address (and undefined behaviour) or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Headers take most of the compiler's time, and of the linter's, so each target is one file.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# -Wmissing-field-initializers fires on the designated initialisers that options are passed with.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${FARSIDE_WERROR}>:-Werror>)

if(FARSIDE_SANITIZE STREQUAL address)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(FARSIDE_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
elseif(FARSIDE_SANITIZE)
  message(FATAL_ERROR "FARSIDE_SANITIZE is '${FARSIDE_SANITIZE}'; it takes address or thread")
endif()
add_compile_options(${sanitizers})
add_link_options(${sanitizers})

# For large code that is never hot. Optimising it under a sanitizer takes longer than all its runs.
set(FARSIDE_LIGHT_OPTIMISATION $<IF:$<BOOL:${FARSIDE_SANITIZE}>,-O0,-O1>)

# The build tree has the install's shape, because the library finds the binary and its modules
# by their paths relative to itself.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH FARSIDE_LIB_TO_BIN ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
file(RELATIVE_PATH FARSIDE_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

find_package(Threads REQUIRED)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)

# Lines and function names for the packages of debug symbols. Tests and examples need none.
set(FARSIDE_DEBUG_LINES $<$<CONFIG:Release>:-g1>)

add_subdirectory(dataplane)
add_subdirectory(protos)
add_subdirectory(services)
add_subdirectory(deploy)
if(FARSIDE_EXAMPLES)
  add_subdirectory(examples)
endif()
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  add_subdirectory(tests)
endif()
