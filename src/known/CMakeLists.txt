find_package(nlohmann_json REQUIRED)
rdmasan_library(known rdmasan_rules nlohmann_json::nlohmann_json)
