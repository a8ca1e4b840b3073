#include "base/version.hpp"

namespace rdmasan {

const std::string_view version = RDMASAN_VERSION;

}  // namespace rdmasan
