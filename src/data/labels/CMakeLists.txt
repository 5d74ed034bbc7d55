pippin_folder(USES base LIBRARIES nlohmann_json::nlohmann_json PkgConfig::re2 PkgConfig::yaml)
# RE2 brings compile options that the precompiled headers were not made with.
set_target_properties(pippin_data_labels PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
