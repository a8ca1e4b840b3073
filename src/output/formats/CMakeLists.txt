find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_file(RDMASAN_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED DOC "Chart.js 3, to embed")
rdmasan_library(formats rdmasan_analysis nlohmann_json::nlohmann_json pugixml::pugixml)

file(GLOB page CONFIGURE_DEPENDS html/*)
set_source_files_properties(
  html.cpp
  PROPERTIES COMPILE_DEFINITIONS "RDMASAN_PAGE_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}/html\";RDMASAN_CHART_JS=\"${RDMASAN_CHART_JS}\""
             OBJECT_DEPENDS "${page};${RDMASAN_CHART_JS}")
