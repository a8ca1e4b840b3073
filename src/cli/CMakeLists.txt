find_package(CLI11 REQUIRED)
rdmasan_library(cli rdmasan_session rdmasan_sweep rdmasan_lab CLI11::CLI11)
# Parsing runs once, and optimising the parser's templates would take longer than building all the rest.
target_compile_options(rdmasan_cli PRIVATE -O0)
