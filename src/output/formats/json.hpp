#pragma once

#include <nlohmann/json.hpp>

#include "model/report.hpp"

// What the formats that are built on JSON share.
namespace rdmasan {

using Json = nlohmann::ordered_json;

Json json_document(const Report& report);

// ASCII only, so that no name can steer a terminal. An indent of -1 gives one line.
std::string dump(const Json& document, int indent);

// For text that people will see: every string in it becomes `printable`.
void make_printable(Json& value);

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace rdmasan
