# `make test-clusters` runs these, and `make test` does not.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
farside_add_python_test(clusters slurm ${here}/with-slurm.sh)
farside_add_python_test(clusters kubernetes ${here}/with-images.sh ${here}/with-kubernetes.sh)
farside_add_python_test(clusters debian ${here}/with-images.sh)
foreach(name monitoring manifests sources)
  farside_add_python_test(clusters ${name})
endforeach()
set_tests_properties(clusters.kubernetes clusters.debian PROPERTIES RESOURCE_LOCK images)
