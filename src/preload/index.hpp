#pragma once

#include "preload/support.hpp"

namespace rdmasan::preload {

// A hash table of nodes that carry their own `key` and `next`. Readers take no lock and write nothing; the
// caller keeps writers apart. Nodes must come from a Pool, since a reader may still be looking at one that
// was removed.
template <class Node>
class Index {
 public:
  Node* find(std::uint64_t key) const {
    for (;;) {
      const std::uint32_t version = version_.load(std::memory_order_acquire);
      const Table* table = table_.load(std::memory_order_acquire);
      if (table == nullptr) return nullptr;
      for (Node* node = table->bucket(key).load(std::memory_order_acquire); node != nullptr;
           node = node->next.load(std::memory_order_acquire)) {
        if (node->key.load(relaxed) == key) [[likely]]
          return node;
      }
      // A writer may have led us into another chain.
      if (version % 2 == 0 && version == version_.load(std::memory_order_acquire)) return nullptr;
      ::sched_yield();
    }
  }

  // False if there is no memory.
  bool insert(Node* node, std::uint64_t key) {
    const Table* table = table_.load(relaxed);
    if (table == nullptr || count_ * 2 >= table->size()) table = grow(table);
    if (table == nullptr) return false;
    node->key.store(key, relaxed);
    link(*table, node);
    ++count_;
    return true;
  }

  void erase(Node* node) {
    std::atomic<Node*>* place = &table_.load(relaxed)->bucket(node->key.load(relaxed));
    while (place->load(relaxed) != node) place = &place->load(relaxed)->next;
    step_version();
    place->store(node->next.load(relaxed), std::memory_order_release);
    step_version();
    --count_;
  }

  // For a writer. `visit` may erase its node.
  void for_each(const auto& visit) const { for_each_in(table_.load(relaxed), visit); }

 private:
  struct Table {
    std::size_t bits;
    std::size_t size() const { return std::size_t{1} << bits; }
    std::atomic<Node*>* buckets() const { return as<std::atomic<Node*>>(word(this + 1)); }
    std::atomic<Node*>& bucket(std::uint64_t key) const { return buckets()[scatter(key) >> (64 - bits)]; }
  };

  static void link(const Table& table, Node* node) {
    std::atomic<Node*>& bucket = table.bucket(node->key.load(relaxed));
    node->next.store(bucket.load(relaxed), std::memory_order_release);
    bucket.store(node, std::memory_order_release);
  }

  static void for_each_in(const Table* table, const auto& visit) {
    for (std::size_t i = 0; table != nullptr && i < table->size(); ++i) {
      for (Node* node = table->buckets()[i].load(relaxed); node != nullptr;)
        visit(std::exchange(node, node->next.load(relaxed)));
    }
  }

  const Table* grow(const Table* old) {
    const std::size_t bits = old == nullptr ? 10 : old->bits + 1;
    auto* table = static_cast<Table*>(map_memory(sizeof(Table) + (sizeof(void*) << bits)));
    if (table == nullptr) return old;
    table->bits = bits;
    step_version();
    for_each_in(old, [&](Node* node) { link(*table, node); });
    table_.store(table, std::memory_order_release);
    step_version();
    return table;
  }

  // Odd while nodes move.
  void step_version() { version_.store(version_.load(relaxed) + 1, std::memory_order_release); }

  std::atomic<const Table*> table_{};
  std::atomic<std::uint32_t> version_{};
  std::size_t count_ = 0;
};

}  // namespace rdmasan::preload
