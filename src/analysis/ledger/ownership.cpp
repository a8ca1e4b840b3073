#include "analysis/ledger/ownership.hpp"

namespace rdmasan {

NameId owner_of(const Created& event, const Connections::LiveParents& parents, const Names& names) {
  const auto owner_of_parent = [&](Resource resource) {
    for (const Object* parent : parents) {
      if (parent != nullptr && parent->resource == resource) return parent->owner;
    }
    return NameId::none;
  };
  const auto first = [](std::initializer_list<NameId> candidates) {
    for (const NameId candidate : candidates) {
      if (candidate != NameId::none) return candidate;
    }
    return NameId::none;
  };
  // Some create calls pass their module's name, which is right even for built-in code and after tail calls.
  const NameId declared = names.own(event.declared_owner);
  if ((event.traits & trait::of_process) != 0 || !is_made_by_verb(event.resource)) return declared;

  switch (event.resource) {
    case Resource::pd:
    case Resource::cq:
    case Resource::cm_id: return first({declared, names.verbs_caller(event.stack)});
    case Resource::qp:
      // rdma_create_qp declares its own module, but acts for the owner of the cm_id.
      if (names.text(declared) != "rdma_cm") return declared;
      return first({owner_of_parent(Resource::cm_id), owner_of_parent(Resource::pd)});
    default:
      // These calls take no name, so the kernel copies the PD's. A pool's MRs are made for their QP. While a
      // device is being added, the frames below the core are the driver's, who did not ask for anything.
      const bool from_stack = (event.traits & trait::per_device) == 0;
      return first({owner_of_parent(Resource::qp),
                    from_stack ? names.verbs_caller(event.stack) : NameId::none,
                    owner_of_parent(Resource::pd), declared});
  }
}

}  // namespace rdmasan
