#pragma once

#include "explain/kernel/reading.hpp"
#include "model/finding.hpp"

// Each fills in a finding's resource, owner and words. The words hold for any number of repeats.
namespace rdmasan::explain {

// True if the report is of objects that were left when a device or module went.
bool describe_rdma_report(Finding& finding, const Record& record, Kind kind, const Reading& reading);
void describe_other_report(Finding& finding, const Record& record, Kind kind, const Reading& reading);

}  // namespace rdmasan::explain
