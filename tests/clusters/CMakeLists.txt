farside_add_service_test(clusters_test slurm_test.cpp)
target_compile_definitions(clusters_test PRIVATE
  WITH_SLURM="${CMAKE_CURRENT_SOURCE_DIR}/with-slurm.sh" BUILD_FOLDER="${PROJECT_BINARY_DIR}")
