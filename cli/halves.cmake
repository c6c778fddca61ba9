# Two translation units of about the same weight, so that two cores share the build: the zoo and the importers, and
# all the rest. More would only parse the same headers again.
set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP commands)
set_source_files_properties(model_flags.cpp list.cpp formula.cpp PROPERTIES UNITY_GROUP models)
