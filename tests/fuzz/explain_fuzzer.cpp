#include <cstdint>
#include <cstdlib>

#include "explain/explainer.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rdmasan;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  explain::Explainer explainer(size % 2 == 0 ? explain::Origin::pasted : explain::Origin::own_session);
  if (size % 8 == 1) {
    explainer.read_message(bytes);
  } else {
    explainer.read("the input", bytes);
  }
  for (const Finding& finding : explainer.report().findings) {
    const bool follows_its_cause = finding.caused_by.value_or(0) < finding.id;
    if (finding.message.empty() || finding.count == 0 || !follows_its_cause) std::abort();
  }
  return 0;
}
