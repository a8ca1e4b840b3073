#include <fmt/core.h>
#include <sys/mman.h>

#include "analysis/engine/analysis.hpp"
#include "base/failure.hpp"
#include "base/unique_fd.hpp"
#include "output/formats/formats.hpp"
#include "trace/codec.hpp"
#include "trace/format.hpp"
#include "trace/reader.hpp"

// A whole file, or the records of a block. Whatever is decoded goes through every rule.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rdmasan;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  Analysis analysis(Time(1000));
  try {
    if (bytes.starts_with(trace::magic)) {
      const UniqueFd file(::memfd_create("trace", 0));
      if (write_all(file.get(), bytes)) trace::read(fmt::format("/proc/self/fd/{}", file.get()), analysis);
    } else {
      std::ignore = trace::Decoder().decode(bytes, analysis);
    }
  } catch (const Failure&) {
    return 0;
  }
  Report report = analysis.report();
  merge(report, Report(report));
  text_report(report, {.verbose = true});
  return 0;
}
