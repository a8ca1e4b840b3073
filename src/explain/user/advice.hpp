#pragma once

#include <optional>

#include "explain/diagnosis.hpp"
#include "explain/user/failed_verbs.hpp"
#include "explain/user/heap_reports.hpp"

// Judges what programs' logs show.
namespace rdmasan::explain {

Diagnosis diagnose(const FailedVerb& failed);

// Nothing if the memory was not allocated through rdma-core.
std::optional<Diagnosis> diagnose(HeapLeak leak);

}  // namespace rdmasan::explain
