#pragma once

#include <algorithm>
#include <bit>

#include "shim/runtime/support.hpp"

namespace rdmasan::shim {

// A hash table of nodes that carry their own `key` and `next`. Readers take no lock and write nothing; the
// caller keeps writers apart. Nodes must come from a Pool, since a reader may still hold a removed one.
template <class Item>
class Index {
 public:
  [[gnu::always_inline]] Item* find(std::uint64_t key) const {
    Item* node = search(key);
    return node != nullptr ? node : find_carefully(key);
  }

  // Like `find`, but it may miss a node while a writer is at work.
  [[gnu::always_inline]] Item* search(std::uint64_t key) const {
    const Table table = table_.load(std::memory_order_acquire);
    if (table.bits == 0) [[unlikely]]
      return nullptr;
    Item* node = table.bucket(key).load(std::memory_order_acquire);
    while (node != nullptr && node->key.load(relaxed) != key)
      [[unlikely]] node = node->next.load(std::memory_order_acquire);
    return node;
  }

  // Returns false if there is no memory.
  bool insert(Item* node, std::uint64_t key) {
    Table table = table_.load(relaxed);
    if (count_ * 4 >= table.size()) table = grow(table);
    if (table.bits == 0) return false;
    node->key.store(key, relaxed);
    link(table, node);
    ++count_;
    return true;
  }

  void erase(Item* node) {
    std::atomic<Item*>* place = &table_.load(relaxed).bucket(node->key.load(relaxed));
    while (place->load(relaxed) != node) place = &place->load(relaxed)->next;
    step_version();
    place->store(node->next.load(relaxed), std::memory_order_release);
    step_version();
    --count_;
  }

 private:
  // The table is described by one word, so that a lookup needs one load to reach the buckets.
  struct Table {
    Word bits = 0;  // the buckets' aligned address, plus the shift that turns a hash into an index
    std::size_t size() const { return bits == 0 ? 0 : std::size_t{1} << (64 - bits % 64); }
    std::atomic<Item*>* buckets() const { return as<std::atomic<Item*>>(bits & ~Word{63}); }
    std::atomic<Item*>& bucket(std::uint64_t key) const { return buckets()[hash_of(key) >> bits % 64]; }
  };

  [[gnu::noinline]] Item* find_carefully(std::uint64_t key) const {
    for (;;) {
      const std::uint32_t version = version_.load(std::memory_order_acquire);
      if (Item* node = search(key)) return node;
      // A writer may have led us into another chain.
      if (version % 2 == 0 && version == version_.load(std::memory_order_acquire)) return nullptr;
      ::sched_yield();
    }
  }

  static void link(const Table& table, Item* node) {
    std::atomic<Item*>& bucket = table.bucket(node->key.load(relaxed));
    node->next.store(bucket.load(relaxed), std::memory_order_release);
    bucket.store(node, std::memory_order_release);
  }

  Table grow(Table old) {
    const std::size_t size = std::max<std::size_t>(2 * old.size(), 1024);
    void* memory = map_memory(size * sizeof(void*));
    if (memory == nullptr) return old;
    const Table table{word(memory) | (64 - std::countr_zero(size))};
    step_version();
    for (std::size_t i = 0; i < old.size(); ++i) {
      for (Item* node = old.buckets()[i].load(relaxed); node != nullptr;)
        link(table, std::exchange(node, node->next.load(relaxed)));
    }
    table_.store(table, std::memory_order_release);
    step_version();
    return table;
  }

  // The version is odd while nodes move. This needs no fence on any CPU, as long as every store of a link
  // releases and every load of one acquires: a reader that sees a moved link then sees the version too.
  void step_version() { version_.store(version_.load(relaxed) + 1, std::memory_order_release); }

  std::atomic<Table> table_{};
  std::atomic<std::uint32_t> version_{};
  std::size_t count_ = 0;
};

}  // namespace rdmasan::shim
