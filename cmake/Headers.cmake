# Installs a header of src/ as `name` in the package's include folder, and all that it includes under
# pytopk/detail. There, folders such as common/ and cuda/ cannot clash with those of the user.
function(install_header source name)
  set(path ${PROJECT_SOURCE_DIR}/src/${source})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(REPLACE "#include \"" "#include \"pytopk/detail/" moved "${text}")
  file(WRITE ${PROJECT_BINARY_DIR}/include/${name} "${moved}")
  cmake_path(GET name PARENT_PATH folder)
  install(FILES ${PROJECT_BINARY_DIR}/include/${name} DESTINATION pytopk/include/${folder})

  string(REGEX MATCHALL "#include \"[^\"]+" directives "${text}")
  list(TRANSFORM directives REPLACE "#include \"" "" OUTPUT_VARIABLE included)
  foreach(header IN LISTS included)
    install_header(${header} pytopk/detail/${header})
  endforeach()
endfunction()
