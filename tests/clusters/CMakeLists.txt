# `make test-clusters` runs these, and `make test` does not.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
farside_add_python_test(clusters slurm ${here}/with-slurm.sh)
farside_add_python_test(clusters kubernetes ${here}/with-images.sh ${here}/with-kubernetes.sh)
farside_add_python_test(clusters debian ${here}/with-images.sh)
farside_add_python_test(clusters systemd ${here}/with-images.sh ${here}/with-systemd.sh)
farside_add_python_test(clusters rdma ${here}/with-soft-roce.sh)
# Beside another test, the emulated machine's clocks would run out.
set_tests_properties(clusters.rdma PROPERTIES PROCESSORS 2)
find_path(VERBS_HEADERS infiniband/verbs.h)
if(VERBS_HEADERS AND NOT FARSIDE_SANITIZE)
  add_executable(verbs_costs verbs_costs.cpp)
  target_link_libraries(verbs_costs PRIVATE Farside::farside ${CMAKE_DL_LIBS})
  set_target_properties(verbs_costs PROPERTIES ENABLE_EXPORTS ON CXX_VISIBILITY_PRESET default
    INTERPROCEDURAL_OPTIMIZATION OFF)
endif()
foreach(name monitoring manifests sources)
  farside_add_python_test(clusters ${name})
endforeach()
set_tests_properties(clusters.kubernetes clusters.debian clusters.systemd
  PROPERTIES RESOURCE_LOCK images)
