#pragma once

#include "explain/kernel/diagnosis.hpp"

namespace rdmasan::explain {

// Judges a driver's or a protocol's line. Nothing if healthy systems print it.
std::optional<Diagnosis> diagnose_complaint(const Complaint& complaint, Origin origin);

}  // namespace rdmasan::explain
