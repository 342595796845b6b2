# Puts the package together in python/ of the build folder, for PYTHONPATH. pip uses setup.py.
set(root ${PROJECT_BINARY_DIR}/python)
file(MAKE_DIRECTORY ${root}/farside/ranks)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  farside/*.py farside/*.pyi farside/py.typed)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${root}/${module} SYMBOLIC)
endforeach()

file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/protos/farside/v1/*.proto)
add_custom_command(OUTPUT ${root}/farside/v1/gateway_pb2.py
                   COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/protos -I ${Protobuf_INCLUDE_DIR}
                           --python_out=${root} ${protos}
                   DEPENDS ${protos} VERBATIM)
add_custom_target(farside_python ALL DEPENDS ${root}/farside/v1/gateway_pb2.py)
