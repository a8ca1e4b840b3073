#include "shim/objects/devx.hpp"

#include <infiniband/mlx5dv.h>

#include <algorithm>

namespace rdmasan::shim {
namespace {

// A number fills the big-endian word at `offset`, or its lower 24 bits unless it is a umem's.
struct NumberField {
  Resource resource;
  std::uint16_t offset;
};

struct DevxCommand {
  std::uint16_t opcode;
  Resource made;
  std::array<NumberField, 6> parents;
};

// The opcodes and offsets are those of the adapters' command interface, which Linux describes in mlx5_ifc.h.
constexpr auto devx_commands = [] {
  using enum Resource;
  // clang-format off
  return std::to_array<DevxCommand>({
      {0x200, mkey, {{{pd, 28}, {umem, 100}}}},                                              // CREATE_MKEY
      {0x400, cq,   {{{umem, 20}, {umem, 88}}}},                                             // CREATE_CQ
      {0x500, qp,   {{{pd, 28}, {cq, 148}, {cq, 180}, {srq, 196}, {umem, 252}, {umem, 264}}}},  // CREATE_QP
      {0x700, srq,  {}},                                                                     // CREATE_SRQ
      {0x705, srq,  {}},                                                                     // CREATE_XRC_SRQ
      {0x710, qp,   {{{pd, 40}, {cq, 24}, {srq, 36}}}},                                      // CREATE_DCT
      {0x717, srq,  {{{pd, 152}, {cq, 24}, {umem, 184}, {umem, 188}}}},                      // CREATE_XRQ
      {0x800, pd,   {}},                                                                     // ALLOC_PD
      {0x90c, srq,  {{{pd, 88}, {umem, 120}, {umem, 124}}}},                                 // CREATE_RMP
  });
  // clang-format on
}();
constexpr DevxCommand other_devx_command{.made = Resource::devx};

struct Numbered : Node<Numbered> {
  const Handle* handle;
  std::uint64_t id;  // tells whether the handle still stands for the same object
};

Pool<Numbered> numbered_pool;
Index<Numbered> numbered;

// Returns 0 if the word lies beyond the end.
std::uint32_t word_at(DevxBytes bytes, std::size_t offset) {
  std::uint32_t value = 0;
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return be32toh(value);
}

const DevxCommand& layout_of(DevxBytes command) {
  const auto* found = std::ranges::find(devx_commands, word_at(command, 0) >> 16, &DevxCommand::opcode);
  return found != devx_commands.end() ? *found : other_devx_command;
}

constexpr std::uint32_t number_mask = 0xffffff;

std::uint64_t number_key(std::uint32_t device, Resource resource, std::uint32_t number) {
  return std::uint64_t{device} << 38 | static_cast<std::uint64_t>(resource) << 32 | number;
}

}  // namespace

Resource devx_kind(DevxBytes command) { return layout_of(command).made; }

std::uint32_t devx_number(DevxBytes reply) { return word_at(reply, 8) & number_mask; }

std::array<const Handle*, 6> devx_parents(DevxBytes command, std::uint32_t device) {
  std::array<const Handle*, 6> parents{};
  const std::lock_guard locked(handles_lock);
  std::ranges::transform(
      layout_of(command).parents, parents.begin(), [&](NumberField field) -> const Handle* {
        const std::uint32_t number =
            word_at(command, field.offset) & (field.resource == Resource::umem ? ~0U : number_mask);
        // A field that the command does not use holds 0.
        const Numbered* entry =
            number != 0 ? numbered.find(number_key(device, field.resource, number)) : nullptr;
        return entry != nullptr && entry->handle->id == entry->id ? entry->handle : nullptr;
      });
  return parents;
}

const ibv_pd* devx_pd(DevxBytes command, std::uint32_t device) {
  for (const Handle* parent : devx_parents(command, device)) {
    if (is_usable(parent) && parent->resource == Resource::pd && !parent->is_opaque)
      return as<ibv_pd>(parent->key.load(relaxed));
  }
  return nullptr;
}

void remember_number(Handle& handle, std::uint32_t number) {
  const std::uint64_t key = number_key(handle.device, handle.resource, number);
  const std::lock_guard locked(handles_lock);
  Numbered* const known = numbered.find(key);
  Numbered* entry = known != nullptr ? known : numbered_pool.take();
  if (entry == nullptr) return;
  entry->handle = &handle;
  entry->id = handle.id;
  if (known != nullptr || numbered.insert(entry, key)) handle.number_key = key;
}

void forget_number(Handle& handle) {
  if (handle.number_key == 0) return;
  const std::lock_guard locked(handles_lock);
  Numbered* entry = numbered.find(std::exchange(handle.number_key, 0));
  if (entry == nullptr || entry->id != handle.id) return;
  numbered.erase(entry);
  numbered_pool.give(entry);
}

void learn_numbers(const Invocation& init_obj) {
  const auto& given = *as<mlx5dv_obj>(init_obj.arguments[0]);
  const auto learn = [](const void* object, Resource resource, std::uint32_t number) {
    if (Handle* handle = find_handle(word(object), resource); is_usable(handle))
      remember_number(*handle, number);
  };
  const Word kinds = init_obj.arguments[1];
  if ((kinds & MLX5DV_OBJ_PD) != 0) learn(given.pd.in, Resource::pd, given.pd.out->pdn);
  if ((kinds & MLX5DV_OBJ_CQ) != 0) learn(given.cq.in, Resource::cq, given.cq.out->cqn);
  if ((kinds & MLX5DV_OBJ_SRQ) != 0 && (given.srq.out->comp_mask & MLX5DV_SRQ_MASK_SRQN) != 0)
    learn(given.srq.in, Resource::srq, given.srq.out->srqn);
}

}  // namespace rdmasan::shim
