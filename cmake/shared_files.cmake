# Installs the files that the command reads, where src/core/locations.cpp looks for them.
function(tilecheck_install_shared_files destination)
  install(DIRECTORY corpus known fuzz/replies src/tensix/metal/runtime DESTINATION ${destination}
          COMPONENT command)
  if(TARGET tilecheck-chip AND NOT TILECHECK_FUZZ)
    install(TARGETS tilecheck-chip tilecheck-preload DESTINATION ${destination} COMPONENT command)
  endif()
  if(TARGET tilecheck-instrumented)
    install(TARGETS tilecheck-instrumented DESTINATION ${destination}/../../libexec/tilecheck
            COMPONENT command)
  endif()
  # A folder of its own, so that the command can offer it to any interpreter, and nothing with it.
  install(DIRECTORY src/python/tilecheck DESTINATION ${destination}/python COMPONENT command
          PATTERN __pycache__ EXCLUDE)
endfunction()
