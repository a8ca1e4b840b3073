find_package(CLI11 REQUIRED)
rdmasan_library(cli rdmasan_session rdmasan_sweep rdmasan_lab CLI11::CLI11)
# Parsing runs once, and optimising the parser's templates would take longer than building all the rest.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
