#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/ledger/ledger.hpp"
#include "model/finding.hpp"

// What rules share in turning objects into findings.
namespace rdmasan {

using Group = std::vector<const Object*>;  // oldest first, never empty

// The object's kind, site and owner.
using GroupKey = std::tuple<Resource, StackId, NameId>;
GroupKey group_key(const Object& object, const Ledger& ledger);

// One group for each key, in the order of their oldest objects.
std::vector<Group> group_by_site(std::vector<const Object*> objects, const Ledger& ledger);

// Fills in what the objects themselves say: kind, count, bytes, owner, devices, age and creation stack.
Finding finding_about(std::string_view rule, Severity severity, const Group& group, const Ledger& ledger);

void add_stack(Finding& finding, std::string role, std::string caption, StackId stack, const Ledger& ledger);
void add_creation_stack(Finding& finding, const Object& object, std::string role, std::string_view subject,
                        const Ledger& ledger);

enum class Siblings : std::uint8_t {
  unknown,
  of_connection,  // released on the very path that missed this one
  of_site,        // released on a path that this one never took
  of_owner,       // perhaps of the same connection
};

// Adds the stack that best shows where the missing release belongs, and says whose release that is.
Siblings add_siblings(Finding& finding, const Group& group, const Ledger& ledger);
// The same, but only from the site's own history. False if that has none.
bool add_site_siblings(Finding& finding, const Object& object, const Ledger& ledger);
std::string missing_release_hint(Siblings siblings, std::string_view release, const Finding& finding);

// A kernel worker that is asleep in the owner's code, other than `except`.
void add_busy_worker(Finding& finding, ThreadId except, const Ledger& ledger);

// A table of the objects that keep another alive, with the creation stacks of the largest sites. Returns
// words for them, such as "2 MRs and 1 QP".
std::string add_holders(Finding& finding, const std::vector<const Object*>& holders, std::string_view caption,
                        const Ledger& ledger);

// "rpcrdma", or "an unknown owner".
std::string owner_text(const Finding& finding);
// "an address handle".
std::string one(Resource resource);
// "2 completion queues on rxe0".
std::string objects_text(const Finding& finding);
// "1 QP, 2 CQs and 1 cm_id".
std::string tally_text(const Tally& counts);
std::string_view release_call(Resource resource, const Ledger& ledger);

}  // namespace rdmasan
