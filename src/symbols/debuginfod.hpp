#pragma once

#include "model/report.hpp"

namespace rdmasan {

// Gives names and lines to the findings' stripped frames, from the servers in DEBUGINFOD_URLS. Without that
// variable it does nothing. Fingerprints stay as they are, so a baseline does not depend on a server.
void fetch_missing_symbols(Report& report);

}  // namespace rdmasan
