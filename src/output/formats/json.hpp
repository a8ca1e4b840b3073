#pragma once

#include <nlohmann/json.hpp>

#include "model/report.hpp"

// The code that the JSON, SARIF and HTML formats share.
namespace rdmasan {

using Json = nlohmann::ordered_json;

Json json_document(const Report& report);

// The output is ASCII, so that no name can steer a terminal. An indent of -1 puts it all on one line.
std::string dump(const Json& document, int indent);

// Applies `printable` to every string in the value. Use it for documents that people will read.
void make_printable(Json& value);

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace rdmasan
