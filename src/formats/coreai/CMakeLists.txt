pippin_folder(USES ops LIBRARIES nlohmann_json::nlohmann_json OpenSSL::Crypto)
