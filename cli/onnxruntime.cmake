# onnxruntime is loaded when it is asked for.
target_link_libraries(${target} PUBLIC ${CMAKE_DL_LIBS})
