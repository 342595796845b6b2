# farside._native, beside the rest of the package in python/ of the build folder.
set(Python_EXECUTABLE ${FARSIDE_PYTHON})
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)

Python_add_library(farside_native MODULE WITH_SOABI
  collectives.cpp elements.cpp interpreter.cpp job.cpp messages.cpp module.cpp segments.cpp
  recovery.cpp selection.cpp transfers.cpp)
target_include_directories(farside_native PRIVATE ..)
target_link_libraries(farside_native PRIVATE Farside::farside pybind11::headers)
target_compile_options(farside_native PRIVATE -O2)
set_target_properties(farside_native PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/farside
  INSTALL_RPATH "$ORIGIN/prefix/${CMAKE_INSTALL_LIBDIR}")
# For the wheel, whose farside/prefix is the install's.
install(TARGETS farside_native DESTINATION .. COMPONENT wheel EXCLUDE_FROM_ALL)
