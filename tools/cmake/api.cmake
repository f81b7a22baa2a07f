# What is opgrad's API: the headers that are installed, and the symbols that are exported. Both follow
# from the list below, so no declaration needs a mark. This is a script, which the build runs:
#
#   cmake -DSOURCE=checkout -DOUT=folder -DVERSION=0.1 -P api.cmake
#
# It writes the list OUT/public_headers.txt and the linker's script OUT/exports.map.

cmake_minimum_required(VERSION 3.22)

# What users include. Whatever these include is public too.
set(entry_points
  opgrad.h
  framework/autodiff/grad_op_builder.h
  framework/core/limits.h
  framework/graph/descs.h
  framework/graph/op.h
  framework/io/operator_file.h
  framework/testing/gradient_check.h
  framework/testing/gtest/main.cc
  framework/testing/gtest/op_test.h
  framework/testing/op_check.h
  tools/onnx/onnx.h)

# Our other binaries, which may call more. That gets the symbol version OPGRAD_PRIVATE.
file(GLOB_RECURSE own_callers RELATIVE ${SOURCE} ${SOURCE}/framework/testing/*.cc
     ${SOURCE}/python/*.cc ${SOURCE}/tests/*.cc ${SOURCE}/tools/*.cc)

# Sets `result` to the given files and those that they include, at any depth.
function(close_over_includes result)
  set(found "")
  set(pending ${ARGN})
  while(pending)
    list(POP_BACK pending file)
    if(NOT file IN_LIST found AND EXISTS ${SOURCE}/${file})
      list(APPEND found ${file})
      file(STRINGS ${SOURCE}/${file} included REGEX "^#include \"opgrad/")
      list(TRANSFORM included REPLACE "^#include \"opgrad/([^\"]+)\".*" "\\1")
      list(APPEND pending ${included})
    endif()
  endwhile()
  list(SORT found)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# "opgrad::Tensor" is "6opgrad6Tensor" in a symbol.
function(mangle result name)
  string(REPLACE "::" ";" words ${name})
  set(mangled "")
  foreach(word ${words})
    string(LENGTH ${word} length)
    string(APPEND mangled ${length}${word})
  endforeach()
  set(${result} ${mangled} PARENT_SCOPE)
endfunction()

# Members, const members, and the virtual table and type information.
macro(add_class_patterns mangled)
  list(APPEND patterns _ZN${mangled}* _ZNK${mangled}* _ZT?N${mangled}*)
endmacro()

# Appends to `patterns` those for the functions and classes that a header declares. clang-format
# starts these at the margin, and indents all that is inside them.
function(add_header_patterns header)
  file(READ ${SOURCE}/${header} text)
  string(REGEX REPLACE "\n[ #][^\n]*|//[^\n]*" "" text "\n${text}")
  string(REPLACE . _ abi v${VERSION})
  string(REPLACE OPGRAD_ABI ${abi} text "${text}")
  string(REGEX MATCHALL "namespace [A-Za-z0-9_:]+ {" spaces "${text}")
  list(TRANSFORM spaces REPLACE "namespace (.*) {" "\\1")
  string(REGEX MATCHALL "[A-Z][A-Za-z0-9]*[(]" functions "${text}")
  list(TRANSFORM functions REPLACE "[(]" "")
  string(REGEX MATCHALL "\n(class|struct) [^;{]*{" classes "${text}")
  list(TRANSFORM classes REPLACE "^[^A-Z]*([A-Za-z0-9]+).*" "\\1")
  foreach(space ${spaces})
    if(space MATCHES "^opgrad")
      set(outer ${space})
    else()
      set(space ${outer}::${space})
    endif()
    if(text MATCHES " operator[^a-z_ ]")
      mangle(mangled ${space})
      list(APPEND patterns _ZN${mangled}[a-z]*)  # An overloaded operator's name has no length.
    endif()
    foreach(name ${functions})
      mangle(mangled ${space}::${name})
      list(APPEND patterns _ZN${mangled}*)
    endforeach()
    foreach(name ${classes})
      mangle(mangled ${space}::${name})
      add_class_patterns(${mangled})
    endforeach()
  endforeach()
  set(patterns ${patterns} PARENT_SCOPE)
endfunction()

# Sets `result` to the patterns for those of the given files that are headers of the libraries.
function(header_patterns result)
  set(patterns "")
  foreach(file ${ARGN})
    if(file MATCHES "^(framework|operators|tools/onnx)/.*[.]h$")
      add_header_patterns(${file})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES patterns)
  set(${result} ${patterns} PARENT_SCOPE)
endfunction()

close_over_includes(public_headers ${entry_points})
header_patterns(patterns ${public_headers})

# All that protoc writes for a message begins with its name, or with an underscore and its name.
list(APPEND patterns descriptor_table_opgrad_* _ZN6google8protobuf5Arena*6opgrad*)
file(GLOB protos ${SOURCE}/proto/*.proto)
foreach(proto ${protos})
  file(STRINGS ${proto} names REGEX "^(message|enum) ")
  list(TRANSFORM names REPLACE "^[a-z]+ ([A-Za-z0-9]+).*" "\\1")
  foreach(name ${names})
    foreach(lead [0-9] [0-9][0-9] [0-9][0-9]_)
      add_class_patterns(6opgrad${lead}${name})
    endforeach()
  endforeach()
endforeach()

close_over_includes(private_headers ${own_callers})
list(REMOVE_ITEM private_headers ${public_headers})
header_patterns(private_patterns ${private_headers})
list(REMOVE_ITEM private_patterns ${patterns})

# file(CONFIGURE) leaves an unchanged file alone, so nothing is linked again without need.
list(JOIN public_headers "\n" public_headers)
file(CONFIGURE OUTPUT ${OUT}/public_headers.txt CONTENT "@public_headers@\n" @ONLY)
list(JOIN patterns ";\n  " patterns)
list(JOIN private_patterns ";\n  " private_patterns)
file(CONFIGURE OUTPUT ${OUT}/exports.map @ONLY CONTENT "OPGRAD_@VERSION@ { global:
  @patterns@;
};
OPGRAD_PRIVATE { global:
  @private_patterns@;
  local: *;
};
")
