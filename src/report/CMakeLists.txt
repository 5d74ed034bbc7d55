pippin_folder(USES targets LIBRARIES nlohmann_json::nlohmann_json OpenSSL::Crypto)
