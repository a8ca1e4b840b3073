#include "collect/kernel/dwarf_types.hpp"

#include <bpf/btf.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <unordered_set>

#include "base/failure.hpp"

namespace rdmasan::kernel {
namespace {

std::optional<Dwarf_Word> constant_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_attr(&die, name, &attribute) == nullptr) return std::nullopt;
  if (dwarf_formudata(&attribute, &value) != 0)
    throw Failure("a module's debug information is in a form that rdmasan cannot read",
                  "build it with DWARF 5");
  return value;
}

// It looks through typedefs and qualifiers.
Dwarf_Die type_of(Dwarf_Die& die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type{};
  if (dwarf_formref_die(dwarf_attr(&die, DW_AT_type, &attribute), &type) == nullptr ||
      dwarf_peel_type(&type, &type) != 0)
    throw Failure("a module's debug information is damaged", "install it again");
  return type;
}

void for_each_child(Dwarf_Die parent, const auto& visit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) visit(child);
}

Dwarf_Word bytes_of(Dwarf_Die& type) {
  Dwarf_Word bytes = 0;
  return dwarf_aggregate_size(&type, &bytes) == 0 ? bytes : 0;  // a flexible array has no size
}

class DwarfConverter {
 public:
  // Each source file repeats the types of its headers, and the first of a name serves for all.
  void add_if_new(Dwarf_Die& die) {
    const int tag = dwarf_tag(&die);
    if (tag != DW_TAG_structure_type && tag != DW_TAG_enumeration_type) return;
    const char* name = dwarf_diename(&die);
    if (name != nullptr && dwarf_hasattr(&die, DW_AT_declaration) == 0 && seen_.insert(name).second)
      convert(die);
  }

  Btf finish(const std::vector<std::string_view>& functions) {
    const int prototype = checked(btf__add_func_proto(types_.get(), 0));
    for (const std::string_view name : functions) {
      // As in the kernel's BTF, the compiler's parts and copies of a function, such as f.cold, are left out.
      if (name.find('.') != std::string_view::npos) continue;
      checked(btf__add_func(types_.get(), std::string(name).c_str(), BTF_FUNC_STATIC, prototype));
    }
    return std::move(types_);
  }

 private:
  struct Field {
    const char* name;
    int type;
    Dwarf_Word first_bit;
    Dwarf_Word bits;  // 0 unless it is a bit field
  };

  static int checked(int result) {
    if (result < 0) throw system_failure("cannot turn a module's debug information into BTF");
    return result;
  }

  int convert(Dwarf_Die type) {
    if (const auto known = ids_.find(type.addr); known != ids_.end()) return known->second;
    const int id = checked(add(type));
    return ids_[type.addr] = id;
  }

  int add(Dwarf_Die& type) {
    switch (dwarf_tag(&type)) {
      case DW_TAG_pointer_type: return btf__add_ptr(types_.get(), 0);
      case DW_TAG_array_type: return add_array(type);
      case DW_TAG_enumeration_type: return add_enum(type);
      case DW_TAG_structure_type:
      case DW_TAG_union_type: return add_composite(type);
      default: return btf__add_int(types_.get(), dwarf_diename(&type), bytes_of(type), encoding_of(type));
    }
  }

  static int encoding_of(Dwarf_Die& type) {
    const Dwarf_Word encoding = constant_of(type, DW_AT_encoding).value_or(0);
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? BTF_INT_SIGNED : 0;
  }

  // An array of several dimensions becomes a flat one.
  int add_array(Dwarf_Die& type) {
    Dwarf_Die element = type_of(type);
    const Dwarf_Word count = bytes_of(element) == 0 ? 0 : bytes_of(type) / bytes_of(element);
    return btf__add_array(types_.get(), index_type_, convert(element), count);
  }

  int add_enum(Dwarf_Die& type) {
    const int id = checked(btf__add_enum(types_.get(), dwarf_diename(&type), bytes_of(type)));
    for_each_child(type, [&](Dwarf_Die& enumerator) {
      const auto value = static_cast<std::int32_t>(constant_of(enumerator, DW_AT_const_value).value_or(0));
      checked(btf__add_enum_value(types_.get(), dwarf_diename(&enumerator), value));
    });
    return id;
  }

  Field field_of(Dwarf_Die& member) {
    Dwarf_Die type = type_of(member);
    const Dwarf_Word bits = constant_of(member, DW_AT_bit_size).value_or(0);
    Dwarf_Word first_bit = 8 * constant_of(member, DW_AT_data_member_location).value_or(0) +
                           constant_of(member, DW_AT_data_bit_offset).value_or(0);
    // Before DWARF 5, a bit field is placed from the high end of its word, which here is the last byte.
    if (const auto from_high_end = constant_of(member, DW_AT_bit_offset))
      first_bit += 8 * constant_of(member, DW_AT_byte_size).value_or(bytes_of(type)) - *from_high_end - bits;
    return {dwarf_diename(&member), convert(type), first_bit, bits};
  }

  // libbpf takes a struct's fields just after the struct, so their types must be added before it.
  int add_composite(Dwarf_Die& type) {
    std::vector<Field> fields;
    for_each_child(type, [&](Dwarf_Die& member) {
      if (dwarf_tag(&member) == DW_TAG_member) fields.push_back(field_of(member));
    });
    const auto add_empty = dwarf_tag(&type) == DW_TAG_union_type ? btf__add_union : btf__add_struct;
    const int id = checked(add_empty(types_.get(), dwarf_diename(&type), bytes_of(type)));
    for (const Field& field : fields)
      checked(btf__add_field(types_.get(), field.name, field.type, field.first_bit, field.bits));
    return id;
  }

  Btf types_{btf__new_empty(), btf__free};
  int index_type_ = btf__add_int(types_.get(), "index", sizeof(int), 0);
  std::unordered_set<std::string_view> seen_;
  std::unordered_map<const void*, int> ids_;  // by the entry's place in the DWARF
};

}  // namespace

Btf types_from_dwarf(Dwarf* dwarf, const std::vector<std::string_view>& functions) {
  DwarfConverter converter;
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die top; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &top, nullptr) == 0;)
    for_each_child(top, [&](Dwarf_Die& die) { converter.add_if_new(die); });
  return converter.finish(functions);
}

}  // namespace rdmasan::kernel
