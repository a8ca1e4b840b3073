find_package(nlohmann_json REQUIRED)
rdmasan_library(report rdmasan_model nlohmann_json::nlohmann_json)
