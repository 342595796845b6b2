# farside_protos holds the messages and farside_protos_grpc the services, so that logic which only
# needs messages neither compiles nor links gRPC.
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)

set(out ${CMAKE_CURRENT_BINARY_DIR})
set(protoc protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${Protobuf_INCLUDE_DIR})
add_library(farside_protos STATIC)
add_library(farside_protos_grpc STATIC)

foreach(name address admin bootstrap exposure gateway job membership peer rank)
  set(proto ${CMAKE_CURRENT_SOURCE_DIR}/farside/v1/${name}.proto)
  set(files ${out}/farside/v1/${name}.pb.cc ${out}/farside/v1/${name}.pb.h)
  add_custom_command(OUTPUT ${files} COMMAND ${protoc} --cpp_out=${out} ${proto}
                     DEPENDS ${proto} VERBATIM)
  target_sources(farside_protos PRIVATE ${files})
endforeach()

foreach(name admin bootstrap gateway peer)
  set(proto ${CMAKE_CURRENT_SOURCE_DIR}/farside/v1/${name}.proto)
  set(files ${out}/farside/v1/${name}.grpc.pb.cc ${out}/farside/v1/${name}.grpc.pb.h)
  add_custom_command(OUTPUT ${files}
                     COMMAND ${protoc} --grpc_out=${out}
                             --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${proto}
                     DEPENDS ${proto} VERBATIM)
  target_sources(farside_protos_grpc PRIVATE ${files})
endforeach()

# Generated code is large and never hot, so it is built for build time.
set_target_properties(farside_protos farside_protos_grpc PROPERTIES
  COMPILE_OPTIONS ${FARSIDE_LIGHT_OPTIMISATION})
target_include_directories(farside_protos SYSTEM PUBLIC ${out})
target_link_libraries(farside_protos PUBLIC protobuf::libprotobuf)
target_link_libraries(farside_protos_grpc PUBLIC farside_protos gRPC::grpc++)
# The files that protoc writes repeat each other's static names.
set_target_properties(farside_protos farside_protos_grpc PROPERTIES UNITY_BUILD OFF)
