add_library(farside_launcher STATIC binding.cpp children.cpp keeper.cpp line_merger.cpp output.cpp)
target_link_libraries(farside_launcher PUBLIC farside_agent PkgConfig::hwloc)
