# The man page and the scripts for completion. The command prints them, so it must be able to run here.
if(NOT FLOPWISE_INSTALL OR CMAKE_CROSSCOMPILING)
  return()
endif()

function(flopwise_install_printed arguments folder name)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/printed/${name})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:flopwise_cli>\" ${arguments} OUTPUT_FILE \"${file}\"
                                COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${folder})
endfunction()

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/printed)
flopwise_install_printed("man" ${CMAKE_INSTALL_MANDIR}/man1 flopwise.1)
flopwise_install_printed("completion bash" ${CMAKE_INSTALL_DATADIR}/bash-completion/completions flopwise)
flopwise_install_printed("completion zsh" ${CMAKE_INSTALL_DATADIR}/zsh/site-functions _flopwise)
flopwise_install_printed("completion fish" ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d flopwise.fish)
