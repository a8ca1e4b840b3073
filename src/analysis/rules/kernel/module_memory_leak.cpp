#include <fmt/core.h>

#include "analysis/engine/rule.hpp"
#include "analysis/support/evidence.hpp"
#include "analysis/support/fate.hpp"
#include "analysis/support/module_blocks.hpp"
#include "base/text.hpp"

namespace rdmasan {
namespace {

class ModuleMemoryLeak : public Rule {
 public:
  void conclude(const Ledger& ledger, std::vector<Finding>& findings) const override {
    // A module's loads, and the paths that lead to one line of it, are one site.
    std::map<Key, ModuleBlocks> sites;
    for (const ModuleBlocks& blocks : ledger.module_memory().sites) {
      const BlocksFate fate = fate_of(blocks, ledger);
      if (fate == BlocksFate::in_use || fate == BlocksFate::may_be_freed || are_lost_receives(blocks, ledger))
        continue;
      const auto [entry, is_new] = sites.try_emplace(key_of(blocks.stack, fate, blocks, ledger), blocks);
      if (!is_new) add(entry->second, blocks);
    }
    std::map<Key, std::vector<const ModuleBlocks*>> held;
    for (const auto& [key, site] : sites) {
      const Key root = root_of(key, sites, ledger);
      if (root != key) held[root].push_back(&site);
    }
    for (const auto& [key, site] : sites) {
      if (root_of(key, sites, ledger) == key)
        findings.push_back(describe(site, key.first, held[key], ledger));
    }
  }

 private:
  using Key = std::pair<BlocksFate, Frame>;

  static Key key_of(StackId id, BlocksFate fate, const ModuleBlocks& blocks, const Ledger& ledger) {
    const Stack& stack = ledger.stack(id);
    const auto frame = owner_frame(stack, ledger.names().text_from_event(blocks.module));
    return {fate, frame ? stack[*frame] : Frame{}};
  }

  static void add(ModuleBlocks& sum, const ModuleBlocks& more) {
    sum.blocks += more.blocks;
    sum.bytes += more.bytes;
    sum.first = std::min(sum.first, more.first);
  }

  // Blocks that only other lost blocks point to are lost with those, as LeakSanitizer's indirect leaks are.
  static Key root_of(Key key, const std::map<Key, ModuleBlocks>& sites, const Ledger& ledger) {
    for (;;) {
      const ModuleBlocks& site = sites.at(key);
      const auto holder = sites.find(key_of(site.holder, key.first, site, ledger));
      if (site.holder == StackId::none || holder == sites.end() || holder->second.first >= site.first)
        return key;
      key = holder->first;
    }
  }

  static Finding describe(const ModuleBlocks& site, BlocksFate fate,
                          const std::vector<const ModuleBlocks*>& held, const Ledger& ledger) {
    Finding finding{.resource = Resource::memory,
                    .count = site.blocks,
                    .bytes = site.bytes,
                    .owner = ledger.names().text_from_event(site.module),
                    .moment = site.first};
    const std::string amount = fmt::format("{} in {}", size_text(site.bytes), counted(site.blocks, "block"));
    finding.message = fmt::format("{} never freed {}", finding.owner, amount);
    finding.hint = "look for the path, often a failure's, that forgets this allocation";
    const auto prove = [&](std::string proof, std::string text) {
      finding.details.emplace_back("proof", std::move(proof));
      finding.explanation.push_back(std::move(text));
    };
    if (fate == BlocksFate::handed_over) {
      finding.severity = Severity::note;
      finding.message = fmt::format("{} left {} to another module", finding.owner, amount);
      prove("handed-over", "it has been unloaded, and the memory of a loaded module points there");
      finding.hint = "that is a leak only if the pointer is stale";
    } else if (fate == BlocksFate::outlived_module) {
      prove("module-unloaded",
            fmt::format("the module was unloaded {} ago, and no other module points to that memory",
                        duration_text(ledger.module_memory().taken - site.orphaned)));
    } else {
      finding.severity = Severity::warning;
      prove("connections-ended",
            fmt::format(
                "more was left as it connected and disconnected {}, and no module points to that memory",
                counted(rounds_since_first(site, ledger), "time")));
      finding.hint += "; for proof, unload the module inside the watched command";
    }
    add_stack(finding, "allocated", "allocated in", site.stack, ledger);
    add_held(finding, held, ledger);
    relate_to_leaked_objects(finding, ledger.names().own(site.module), ledger);
    return finding;
  }

  static void add_held(Finding& finding, const std::vector<const ModuleBlocks*>& held, const Ledger& ledger) {
    if (held.empty()) return;
    ModuleBlocks sum;
    for (const ModuleBlocks* site : held) {
      add(sum, *site);
      const std::size_t place = finding.stacks.size();
      add_stack(finding, place == 1 ? "held_allocated" : fmt::format("held_{}_allocated", place),
                fmt::format("only lost memory points to {} in {}, allocated in", size_text(site->bytes),
                            counted(site->blocks, "block")),
                site->stack, ledger);
    }
    add_details(finding, {{"held_blocks", integer(sum.blocks)}, {"held_bytes", integer(sum.bytes)}});
  }

  // A leaked object keeps memory of its owner and of its driver alive, so it is the likely cause.
  static void relate_to_leaked_objects(Finding& finding, NameId module, const Ledger& ledger) {
    const auto leaked = ledger.objects_where([&](const Object& object) {
      return (object.owner == module || ledger.device(object.device).driver == module) &&
             (is_leak(fate_of(object, ledger), ledger) || ledger.refusals().contains(object.id));
    });
    if (leaked.empty()) return;
    const Object& cause = **std::ranges::max_element(
        leaked, {}, [](const Object* object) { return std::pair(info(object->resource).blame, object->id); });
    finding.objects = {cause.id};
    if (cause.owner == module) return;
    finding.severity = Severity::note;
    finding.hint = "the driver may keep it for the objects that were leaked on its device";
  }
};

}  // namespace

const RuleEntry module_memory_leak_rule{
    .id = "module-memory-leak",
    .levels = "error, warning, note",
    .summary = "A module lost memory that it allocated for itself",
    .fires =
        "A module that imports from the RDMA core took a block from kmalloc, a slab cache or vmalloc, and no "
        "loaded module points to it. It is an error if the block is still allocated five seconds after the "
        "module's unload. It is a warning if the module has no QP left after settling, and the site has left "
        "blocks in three or more rounds of connections. Blocks that only lost blocks point to are listed "
        "with those.",
    .spares =
        "kfree_rcu and other deferred frees, pools that their module can still reach, and memory that "
        "another "
        "module has taken over, which is a note.",
    .in_kernel = make_rule<ModuleMemoryLeak>,
};

}  // namespace rdmasan
