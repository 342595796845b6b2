# libFuzzer is clang's, and needs the build of `make test-address`. Other builds only compile the
# targets, for the linter.
function(farside_add_fuzzer name runs)
  add_library(fuzz_${name}_target OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name}_target PUBLIC ${ARGN})
  set_target_properties(fuzz_${name}_target PROPERTIES UNITY_BUILD OFF)
  if(NOT FARSIDE_SANITIZE STREQUAL address)
    return()
  endif()
  add_executable(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_target fuzz_driver ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME fuzz.${name} COMMAND sh -c
    "rm -rf ${name} && exec \"$0\" -seed=1 -runs=${runs} -timeout=20 -malloc_limit_mb=0 -rss_limit_mb=1024 ${name}"
    $<TARGET_FILE:fuzz_${name}>)
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz)
endfunction()

if(FARSIDE_SANITIZE STREQUAL address)
  foreach(parser farside_base farside_host farside_protocol farside_core
                 farside_cli_formats farside_services_common)
    target_compile_options(${parser} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

add_library(fuzz_driver OBJECT EXCLUDE_FROM_ALL driver.cpp)
target_link_libraries(fuzz_driver PUBLIC farside_base)

farside_add_fuzzer(frames 6000 lone_rank farside_core farside_crypto)
farside_add_fuzzer(client_requests 3000 lone_rank farside_core farside_crypto)
farside_add_fuzzer(links 2000 lone_rank farside_core farside_crypto GTest::gmock)
farside_add_fuzzer(layouts 30000 farside_protocol farside_crypto)
farside_add_fuzzer(agent_socket 100000 farside_host)
farside_add_fuzzer(node_list 100000 farside_services_common)
farside_add_fuzzer(settings 100000 farside_services_common)
farside_add_fuzzer(slices 100000 farside_cli_formats)
farside_add_fuzzer(npy 100000 farside_cli_formats)
