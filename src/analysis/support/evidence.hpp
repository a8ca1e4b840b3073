#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "analysis/ledger/ledger.hpp"
#include "model/finding.hpp"

// The functions with which rules turn objects into findings.
namespace rdmasan {

using Group = std::vector<const Object*>;  // never empty, with the oldest object first

// Objects of one kind, site and owner are one finding.
using GroupKey = std::tuple<Resource, StackId, NameId>;
GroupKey group_key(const Object& object, const Ledger& ledger);

// Returns one group for each key, in the order of their oldest objects.
std::vector<Group> group_by_site(std::vector<const Object*> objects, const Ledger& ledger);
inline std::vector<Group> group_all_by_site(const Ledger& ledger) {
  return group_by_site(ledger.objects_where([](const Object&) { return true; }), ledger);
}

// Starts a finding with the objects' kind, count, bytes, owner, devices, age and creation stack.
Finding finding_about(Severity severity, const Group& group, const Ledger& ledger);
// Starts a finding about one call of a program, with that call's stack. The owner made the call.
Finding finding_in_call(Severity severity, Resource resource, ProcessId process, std::string caption,
                        StackId call, const Ledger& ledger);

void add_pid(Finding& finding, NameId label, const Ledger& ledger);
void add_stack(Finding& finding, std::string role, std::string caption, StackId stack, const Ledger& ledger);
void add_creation_stack(Finding& finding, const Object& object, std::string role, std::string_view subject,
                        const Ledger& ledger);

// The siblings of a leaked object are related objects that were released. These are the sorts of sibling.
enum class Siblings : std::uint8_t {
  unknown,
  of_connection,  // released on the very path that missed the leaked object
  of_site,        // released on a path that the leaked object never took
  of_owner,       // released by the same owner, perhaps for the same connection
};

// Adds the stack that best shows where the missing release belongs, and returns which siblings it released.
Siblings add_siblings(Finding& finding, const Group& group, const Ledger& ledger);
// Adds the stack of the last release of an object from the same site. Returns false if there was none.
bool add_site_siblings(Finding& finding, const Object& object, const Ledger& ledger);
std::string missing_release_hint(Siblings siblings, std::string_view release, const Finding& finding);

// Adds the stack of a kernel worker, other than `except`, that is asleep in the owner's code.
void add_busy_worker(Finding& finding, ThreadId except, const Ledger& ledger);

// Adds a table of the objects that keep another object alive, and the creation stacks of their largest sites.
// Returns a text for those objects, such as "2 MRs and 1 QP".
std::string add_holders(Finding& finding, const std::vector<const Object*>& holders, std::string_view caption,
                        const Ledger& ledger);

// Adds a QP's posted, completed, flushed and outstanding requests, both as text and as details.
void add_work_counts(Finding& finding, const QueueCounted& counts);

// These return pieces of a message, like the example beside each.
std::string owner_text(const Finding& finding);                        // "rpcrdma", or "an unknown owner"
std::string request_text(std::uint64_t opcode, std::uint64_t length);  // "a send of 64 bytes"
std::string objects_text(const Finding& finding);                      // "2 completion queues on rxe0"
std::string tally_text(const Tally& counts);                           // "1 QP, 2 CQs and 1 cm_id"
std::string_view release_call(const Object& object, const Ledger& ledger);  // "ibv_dealloc_pd"

}  // namespace rdmasan
