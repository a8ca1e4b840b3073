#include "trace/codec.hpp"

#include <type_traits>
#include <utility>

namespace rdmasan::trace {
namespace {

constexpr Time latest_time = std::chrono::hours(24 * 365 * 100);

template <class T>
concept Record = requires(T& value) {
  T::fields(value);
};

std::uint64_t zigzag(std::uint64_t value) { return value << 1 ^ (0 - (value >> 63)); }
std::uint64_t unzigzag(std::uint64_t value) { return value >> 1 ^ (0 - (value & 1)); }

struct Output {
  std::string& bytes;
  Previous& previous;

  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }
  void put(const std::string& text) {
    number(text.size());
    bytes += text;
  }
  void put(Time time) { put(time.count()); }
  void put(ObjectId id) {
    const auto value = static_cast<std::uint64_t>(id);
    number(value == 0 ? 0 : zigzag(value - std::exchange(previous.object, value)) + 1);
  }
  // Not as differences: the same PD and CQ come again and again.
  void put(const Parents& parents) {
    std::size_t count = parents.size();
    while (count > 0 && parents[count - 1] == ObjectId::none) --count;
    number(count);
    for (std::size_t i = 0; i < count; ++i) number(static_cast<std::uint64_t>(parents[i]));
  }
  template <class T>
  void put(const std::vector<T>& items) {
    number(items.size());
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const T& value) {
    if constexpr (Record<T>) {
      std::apply([&](const auto&... field) { (put(field), ...); }, T::fields(value));
    } else if constexpr (std::is_signed_v<T>) {
      number(zigzag(static_cast<std::uint64_t>(value)));
    } else {
      number(static_cast<std::uint64_t>(value));
    }
  }
};

struct Input {
  std::string_view bytes;
  Previous& previous;
  bool malformed = false;

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(bytes.front());
      bytes.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    malformed = true;
    return 0;
  }
  // Of items that take a byte or more each.
  std::size_t length(std::size_t limit) {
    const std::uint64_t count = number();
    malformed |= count > std::min(limit, bytes.size());
    return malformed ? 0 : count;
  }
  std::string_view span() {
    const std::size_t size = length(bytes.size());
    const std::string_view result = bytes.substr(0, size);
    bytes.remove_prefix(size);
    return result;
  }
  void get(std::string& text) { text = span(); }
  void get(Time& time) {
    time = Time(static_cast<std::int64_t>(unzigzag(number())));
    malformed |= time < Time(0) || time > latest_time;
  }
  void get(ObjectId& id) {
    const std::uint64_t value = number();
    id = ObjectId{value == 0 ? 0 : previous.object += unzigzag(value - 1)};
  }
  void get(Resource& resource) {
    const std::uint64_t value = number();
    malformed |= value >= resource_count;
    resource = static_cast<Resource>(value);
  }
  void get(Parents& parents) {
    const std::size_t count = length(parents.size());
    for (std::size_t i = 0; i < count; ++i) parents[i] = ObjectId{number()};
  }
  template <class T>
  void get(std::vector<T>& items) {
    for (std::size_t count = length(bytes.size()); count > 0 && !malformed; --count)
      get(items.emplace_back());
  }
  template <class T>
  void get(T& value) {
    if constexpr (Record<T>) {
      std::apply([&](auto&... field) { (get(field), ...); }, T::fields(value));
    } else {
      value = static_cast<T>(std::is_signed_v<T> ? unzigzag(number()) : number());
    }
  }
};

// A record from an older writer ends early, and the newer fields keep their defaults.
template <std::size_t type>
void read_record(Input& input, EventPayload& what) {
  auto& value = what.emplace<type>();
  std::apply([&](auto&... field) { ((input.bytes.empty() ? void() : input.get(field)), ...); },
             value.fields(value));
}

constexpr auto readers = []<std::size_t... types>(std::index_sequence<types...>) {
  return std::array{&read_record<types>...};
}
(std::make_index_sequence<std::variant_size_v<EventPayload>>());

}  // namespace

void Encoder::append(const Event& event, std::string& block) {
  record_.clear();
  std::visit([&](const auto& what) { Output{record_, previous_}.put(what); }, event.what);
  Output output{block, previous_};
  output.number(event.what.index());
  output.number((event.time - std::exchange(previous_.time, event.time)).count());
  output.put(record_);
}

bool Decoder::decode(std::string_view block, EventSink& sink) {
  Input input{block, previous_};
  Event event;
  while (!input.bytes.empty()) {
    const std::uint64_t type = input.number();
    const std::uint64_t elapsed = input.number();
    Input record{input.span(), previous_};
    if (input.malformed || type >= readers.size()) return false;
    if (elapsed > static_cast<std::uint64_t>((latest_time - previous_.time).count())) return false;
    event.time = previous_.time += Time(elapsed);
    readers[type](record, event.what);
    if (record.malformed || !record.bytes.empty()) return false;
    sink.accept(event);
  }
  return true;
}

}  // namespace rdmasan::trace
